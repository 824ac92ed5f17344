//! One agent's small requests while another misbehaves.

use crate::load::{Load, percentile, post_as};
use crate::pawl::{AUTHORIZED, IMPOSSIBLE, Pawl, action};
use crate::report::{Comparison, Target};
use crate::round::CONNECTIONS;
use anyhow::{Context, Result, anyhow};
use pawl_abi::bounds::{BATCH_REQUESTS_MAX, REQUEST_BYTES_MAX};
use pawl_stage::Socket;
use std::path::Path;
use std::time::Duration;

/// As many of the largest bodies as one agent may have in the gate.
const LARGE_BODY_CONNECTIONS: usize = 2;

pub fn measure(folder: &Path, rounds: u32, length: Duration) -> Result<Vec<Comparison>> {
    let mut pawl = Pawl::start(&folder.join("fair"))?;
    let token = std::fs::read_to_string(pawl.home.tokens().join("rival"))?;
    let load = |path, body: String, actions_per_request, reply: String| Load {
        socket: pawl.home.socket(Socket::Gate),
        requests: vec![post_as(token.trim(), path, &body)],
        actions_per_request,
        reply,
    };
    let batch = |item: &str| format!("[{}]", vec![item; BATCH_REQUESTS_MAX].join(","));
    let content = "x".repeat(REQUEST_BYTES_MAX - 100);
    let write = format!(r#"{{"domain":"files","op":"write","args":{{"path":"big","content":"{content}"}}}}"#);
    let written = AUTHORIZED.replace("{}", &format!(r#"{{"created":false,"size":{}}}"#, content.len()));
    std::fs::write(folder.join("fair/work/big"), "")?;
    let rivals = [
        ("actions", CONNECTIONS, load("/action", action(1), 1, AUTHORIZED.into())),
        ("refusals", CONNECTIONS, load("/action", action(0), 0, IMPOSSIBLE.into())),
        ("full batches", 4, load("/actions", batch(&action(1)), BATCH_REQUESTS_MAX as u64, batch(AUTHORIZED))),
        ("16 MiB writes", LARGE_BODY_CONNECTIONS, load("/action", write, 1, written)),
    ];

    let (mut idle, mut disturbed) = (Vec::new(), rivals.each_ref().map(|_| Vec::new()));
    for _ in 0..rounds {
        idle.push(pawl.run_single(1, length)?.p99_us);
        for ((_, connections, load), p99s) in rivals.iter().zip(&mut disturbed) {
            let (own, rival) = std::thread::scope(|scope| {
                let rival = scope.spawn(|| load.run(*connections, length));
                (pawl.run_single(1, length), rival.join().map_err(|_| anyhow!("the rival's thread panicked")))
            });
            pawl.authorized += rival??.actions;
            p99s.push(own?.p99_us);
        }
    }
    pawl.stop_and_verify()?;
    let idle = percentile(&mut idle, 50).context("nothing was measured")?;
    let compare = |((name, ..), p99s): (&(&str, _, _), &mut Vec<f64>)| {
        let figures = (percentile(p99s, 50).context("nothing was measured")?, idle);
        Ok(Comparison::new(format!("99th percentile beside {name}"), figures, "idle", Target::TimeAtMost(10.0)))
    };
    rivals.iter().zip(&mut disturbed).map(compare).collect()
}
