//! Operations on files through the socket, one by one and in batches.

use super::Sizes;
use super::text::{text, word};
use crate::client::ask;
use crate::load::post_as;
use crate::pawl::Pawl;
use crate::row::Row;
use crate::timing::median;
use crate::tls::Wire;
use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub const SMALL_BYTES: usize = 1 << 10;
pub const FILE_SIZES: Sizes = Sizes::Bytes([SMALL_BYTES, 1 << 20, 10 << 20]);

fn action(op: &str, args: Value) -> Value {
    json!({ "domain": "files", "op": op, "args": args })
}

/// A file in the workspace.
pub struct Stored {
    pub path: String,
    pub content: String,
}

impl Stored {
    pub fn new(workspace: &Path, path: String, rng: &mut Rng, bytes: usize) -> Result<Self> {
        let content = text(rng, bytes);
        fs::write(workspace.join(&path), &content)?;
        Ok(Self { path, content })
    }

    /// The action that reads all of it at once.
    pub fn read(&self) -> Value {
        action("read", json!({ "path": self.path, "length": self.content.len() }))
    }

    pub fn check(&self, reply: &Value) -> Result<()> {
        let is_same = reply.pointer("/result/content").is_some_and(|content| *content == self.content);
        ensure!(is_same, "a read of {} gave {:.600}", self.path, reply.to_string());
        Ok(())
    }
}

struct Agent {
    pawl: Pawl,
    gate: Wire,
    token: String,
    workspace: PathBuf,
    rng: Rng,
    length: Duration,
}

impl Agent {
    /// Sends an action, or an array of them.
    fn send(&mut self, body: &Value) -> Result<(Value, f64)> {
        let (path, actions) = body.as_array().map_or(("/action", 1), |batch| ("/actions", batch.len()));
        let (reply, micros) = ask(&mut self.gate, &post_as(&self.token, path, &body.to_string()))?;
        self.pawl.authorized += actions as u64;
        Ok((serde_json::from_str(&reply)?, micros))
    }

    /// The median of a change to `path`. `change` gives its action and the content that it leaves, for the nth time.
    fn change(&mut self, path: &str, change: impl Fn(usize) -> (Value, String)) -> Result<f64> {
        let mut nth = 0;
        median(self.length, || {
            nth += 1;
            let (action, content) = change(nth);
            let (reply, micros) = self.send(&action)?;
            ensure!(fs::read_to_string(self.workspace.join(path))? == content, "{path} is wrong after {reply}");
            Ok(micros)
        })
    }

    fn read_write_and_edit(&mut self, bytes: usize) -> Result<[f64; 3]> {
        let file = Stored::new(&self.workspace, format!("{bytes}.txt"), &mut self.rng, bytes)?;
        let read = median(self.length, || {
            self.send(&file.read()).and_then(|(reply, micros)| file.check(&reply).map(|()| micros))
        })?;
        let (path, (before, after)) = (&file.path, file.content.split_at(file.content.floor_char_boundary(bytes / 2)));
        let mark = |nth| format!("«version {nth}»");
        let version = |nth| format!("{before}{}{after}", mark(nth));
        let write =
            self.change(path, |nth| (action("write", json!({ "path": path, "content": version(nth) })), version(nth)))?;
        fs::write(self.workspace.join(path), version(0))?;
        let edit = |nth| action("edit", json!({ "path": path, "old": mark(nth - 1), "new": mark(nth) }));
        Ok([read, write, self.change(path, |nth| (edit(nth), version(nth)))?])
    }

    /// Makes a folder of small files, and gives them by name.
    fn fill(&mut self, folder: &str, files: usize) -> Result<BTreeMap<String, Stored>> {
        fs::create_dir(self.workspace.join(folder))?;
        let files = (0..files).map(|nth| {
            let name = format!("{} {nth}.txt", word(&mut self.rng));
            let file = Stored::new(&self.workspace, format!("{folder}/{name}"), &mut self.rng, SMALL_BYTES)?;
            Ok((name, file))
        });
        let files = files.collect();
        crate::sync(&self.workspace).and(files)
    }

    /// All of its pages together.
    fn list(&mut self, entries: usize) -> Result<f64> {
        let folder = format!("list-{entries}");
        let files = self.fill(&folder, entries)?;
        median(self.length, || {
            let (mut names, mut total, mut after) = (Vec::new(), 0.0, Value::Null);
            while total == 0.0 || !after.is_null() {
                let (reply, micros) = self.send(&action("list", json!({ "path": folder, "after": after })))?;
                let page = reply.pointer("/result/entries").and_then(Value::as_array).context(reply.to_string())?;
                names.extend(page.iter().filter_map(|entry| entry.get("name").cloned()));
                (total, after) = (total + micros, reply.pointer("/result/next/after").cloned().unwrap_or_default());
            }
            ensure!(names.iter().eq(files.keys()), "the listing of {folder} is wrong");
            Ok(total)
        })
    }

    fn batch(&mut self, reads: usize) -> Result<f64> {
        let files = self.fill(&format!("batch-{reads}"), reads)?;
        let batch = Value::from_iter(files.values().map(Stored::read));
        median(self.length, || {
            let (replies, micros) = self.send(&batch)?;
            let mut files = files.values().enumerate();
            files.try_for_each(|(nth, file)| file.check(replies.get(nth).unwrap_or(&replies))).map(|()| micros)
        })
    }
}

pub fn measure(folder: &Path, length: Duration) -> Result<Vec<Row>> {
    let pawl = Pawl::start(folder)?;
    let (gate, token) = (pawl.connect()?, pawl.token("rival")?);
    let mut agent = Agent { pawl, gate, token, workspace: folder.join("work"), rng: Rng::with_seed(1), length };
    let works = ["`read` on the socket", "`write` on the socket", "`edit` on the socket"];
    let mut rows = FILE_SIZES.rows(works, |bytes| agent.read_write_and_edit(bytes))?;
    let sizes = Sizes::Counts([100, 1_000, 10_000], "entries");
    rows.extend(sizes.rows(["`list` on the socket, every page"], |entries| Ok([agent.list(entries)?]))?);
    let sizes = Sizes::Counts([10, 100, 1_000], "files");
    rows.extend(sizes.rows(["A batch of reads of 1 KiB"], |reads| Ok([agent.batch(reads)?]))?);
    agent.pawl.stop_and_verify().map(|()| rows)
}
