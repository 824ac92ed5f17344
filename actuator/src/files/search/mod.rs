//! `search`: one walk in path order hands runs of files to a few threads, and their findings are put back in order.

mod ignores;
mod scan;
mod walk;

use super::cores;
use super::fault::Result;
use super::guard::Guard;
use super::page::Page;
use super::resolve::LastLink;
use crate::effect::Performed;
use pawl_law::kinds::files::{Cursor, Query};
use scan::{Findings, Pattern, Scanner};
use serde::Serialize;
use std::borrow::Cow;
use std::iter::Enumerate;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, Once, PoisonError};
use walk::Walk;

/// The runs that a search does alone. A small one is over before another thread could start.
const SOLO_RUNS: usize = 4;

/// Reads what later searches would look up in `/proc` and `/sys`, so it comes before confinement.
pub(super) fn warm_up() {
    static WARM: Once = Once::new();
    WARM.call_once(|| {
        ignores::warm_up();
        LazyLock::force(&cores::CORES);
    });
}

#[derive(Serialize)]
struct Match<'a> {
    path: Cow<'a, str>,
    line: u64,
    text: &'a str,
    /// `text` is only the part of a long line around its first match.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    cut: bool,
    /// The path is not UTF-8, so what is shown cannot be used to reach it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    lossy: bool,
}

pub(super) fn search(guard: &Guard<'_>, path: &Path, query: &Query, room_bytes: usize) -> Result<Performed> {
    let place = guard.visible(path, LastLink::Follow)?;
    let pattern = Pattern::compile(query)?;
    let walk = Mutex::new(Walk::start(guard, place, query)?.enumerate());
    let work = Work { guard, query, pattern, walk, hits: AtomicUsize::new(0), failed: AtomicBool::new(false) };

    let mut page = Page::new(query.limit, room_bytes);
    let mut skipped = 0;
    'page: for (_, findings) in work.share() {
        let findings = findings?;
        skipped += findings.skipped;
        for hit in findings.hits {
            let (path, lossy) = (hit.path.to_string_lossy(), hit.path.to_str().is_none());
            let item = Match { path, line: hit.line, text: &hit.text, cut: hit.cut, lossy };
            if !page.push(&item, &Cursor { path: hit.path.to_path_buf(), line: hit.line })? {
                break 'page;
            }
        }
    }
    Ok(page.finish("matches", skipped))
}

/// The findings of one run, with its number in the walk.
type Numbered = (usize, Result<Findings>);

struct Work<'a> {
    guard: &'a Guard<'a>,
    query: &'a Query,
    pattern: Pattern,
    walk: Mutex<Enumerate<Walk<'a>>>,
    hits: AtomicUsize,
    failed: AtomicBool,
}

impl Work<'_> {
    /// Scans until the page is sure to overflow. Every run that was handed out is finished, so what comes back is an
    /// unbroken start of the walk, however the threads were scheduled.
    fn share(&self) -> Vec<Numbered> {
        let mut done = Vec::new();
        if self.scan(SOLO_RUNS, &mut done) {
            done.extend(cores::on_each(|| {
                let mut done = Vec::new();
                self.scan(usize::MAX, &mut done);
                done
            }));
        }
        done.sort_unstable_by_key(|&(number, _)| number);
        done
    }

    /// Takes up to `runs` runs, and says whether more may be needed.
    fn scan(&self, runs: usize, done: &mut Vec<Numbered>) -> bool {
        let mut scanner = Scanner::new(self.guard, self.query, &self.pattern);
        for _ in 0..runs {
            if self.hits.load(Relaxed) > self.query.limit || self.failed.load(Relaxed) {
                return false;
            }
            let next = self.walk.lock().unwrap_or_else(PoisonError::into_inner).next();
            let Some((number, run)) = next else { return false };
            let findings = run.and_then(|run| scanner.scan(&run));
            match &findings {
                Ok(Findings { hits, skipped: 0 }) if hits.is_empty() => continue,
                Ok(findings) => drop(self.hits.fetch_add(findings.hits.len(), Relaxed)),
                Err(_) => self.failed.store(true, Relaxed),
            }
            done.push((number, findings));
        }
        true
    }
}
