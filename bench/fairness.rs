//! One agent's small requests while another misbehaves.

use crate::Options;
use crate::load::post_as;
use crate::pawl::{AUTHORIZED, CONNECTIONS, IMPOSSIBLE, Pawl, action};
use crate::row::{Row, Target};
use anyhow::{Context, Result, anyhow};
use pawl_abi::bounds::{BATCH_REQUESTS_MAX, REQUEST_BYTES_MAX, RESULT_BYTES_MAX};
use std::path::Path;

/// As many of the largest bodies as one agent may have in the gate.
const LARGE_BODY_CONNECTIONS: usize = 2;

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let mut pawl = Pawl::start(folder)?;
    let token = pawl.token("rival")?;
    let load = |path, body: String, actions, reply: &str| pawl.load(vec![post_as(&token, path, &body)], actions, reply);
    let batch = |item: &str| format!("[{}]", vec![item; BATCH_REQUESTS_MAX].join(","));
    let content = "x".repeat(REQUEST_BYTES_MAX - 100);
    let write = format!(r#"{{"domain":"files","op":"write","args":{{"path":"big","content":"{content}"}}}}"#);
    let written = AUTHORIZED.replace("{}", &format!(r#"{{"created":false,"size":{}}}"#, content.len()));
    std::fs::write(folder.join("work/big"), "")?;
    let stored = "x".repeat(RESULT_BYTES_MAX - 1000);
    let size = stored.len();
    let read = format!(r#"{{"domain":"files","op":"read","args":{{"path":"stored","length":{size}}}}}"#);
    let page =
        AUTHORIZED.replace("{}", &format!(r#"{{"content":"{stored}","size":{size},"offset":0,"truncated":false}}"#));
    std::fs::write(folder.join("work/stored"), stored)?;
    let rivals = [
        ("a flood of actions", CONNECTIONS, load("/action", action(1), 1, AUTHORIZED)),
        ("a flood of refusals", CONNECTIONS, load("/action", action(0), 0, IMPOSSIBLE)),
        ("full batches", 4, load("/actions", batch(&action(1)), BATCH_REQUESTS_MAX, &batch(AUTHORIZED))),
        ("writes of 16 MiB", LARGE_BODY_CONNECTIONS, load("/action", write, 1, &written)),
        ("reads of 16 MiB", LARGE_BODY_CONNECTIONS, load("/action", read, 1, &page)),
    ];

    let waits = options.rounds.medians(|length| {
        let mut waits = vec![pawl.run_single(1, length)?.p99_us];
        for (_, connections, load) in &rivals {
            let (own, rival) = std::thread::scope(|scope| {
                let rival = scope.spawn(|| load.run(*connections, length));
                (pawl.run_single(1, length), rival.join().map_err(|_| anyhow!("the rival's thread panicked")))
            });
            pawl.count(rival?)?;
            waits.extend(own.map(|own| [own.p99_us, own.longest_us])?);
        }
        Ok(waits)
    })?;
    pawl.stop_and_verify()?;
    let (&idle, disturbed) = waits.split_first().context("nothing was measured")?;
    let rows = rivals.iter().zip(disturbed.as_chunks().0).flat_map(|((name, ..), &[p99, longest])| {
        let p99 = Row::time(format!("One client's 99th percentile, beside {name}"), p99);
        let longest = Row::time(format!("One client's longest wait in a round, beside {name}"), longest);
        [p99.against("idle", idle, Target::AtMost(10.0)), longest]
    });
    Ok(rows.collect())
}
