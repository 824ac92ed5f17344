//! HTTPS through Pawl, beside the same requests made directly to the same service on loopback.

use crate::Options;
use crate::added::{self, ANSWER, CALLER, Call, QUESTION};
use crate::client::{exchange, expect, loopback};
use crate::load::{post, post_as};
use crate::pawl::{Pawl, draft, pawl};
use crate::row::{CONSTANT, Row, Unit};
use crate::server::output_of;
use crate::timing::median;
use crate::tls::{self, Wire};
use anyhow::{Result, ensure};
use serde_json::json;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::Path;
use std::sync::LazyLock;

const HOST: &str = "api.test";
const SECRET: &str = "sk-bench-0123456789abcdefghijklmnopqrstuvwxyz";
const BLOCK_BYTES: usize = 64 << 10;
const SHORT_MIB: u64 = 10;
const LONG_MIB: u64 = 1024;
const STAGES: [&str; 2] = ["pawl-gate", "pawl-outbound"];

/// A stream is this, over and over.
static BLOCK: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let events = (0..).flat_map(|nth| format!("data: {{\"delta\":\"it asks for word {nth}\"}}\n\n").into_bytes());
    events.take(BLOCK_BYTES).collect()
});

/// `/stream/N` gives N MiB of a model's events, and any other path the answer.
fn serve(wire: &mut Wire) -> io::Result<()> {
    while let Some(request) = tls::request(wire)? {
        let mib = request.split(' ').nth(1).and_then(|path| path.strip_prefix("/stream/")?.parse::<usize>().ok());
        let out = wire.get_mut();
        let Some(bytes) = mib.map(|mib| mib << 20) else {
            tls::reply(out, "200 OK\r\ncontent-type: text/plain", ANSWER.as_bytes())?;
            continue;
        };
        out.write_all(format!("HTTP/1.1 200 OK\r\ncontent-length: {bytes}\r\n\r\n").as_bytes())?;
        (0..bytes / BLOCK_BYTES).try_for_each(|_| out.write_all(&BLOCK))?;
    }
    Ok(())
}

/// Takes only the bytes of a stream. It holds its place in the block.
struct Checker(usize);

impl Write for Checker {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let expected = BLOCK.split_at(self.0).1;
        let count = bytes.len().min(expected.len());
        self.0 = (self.0 + count) % BLOCK_BYTES;
        (bytes.get(..count) == expected.get(..count)).then_some(count).ok_or_else(|| io::Error::other("a wrong stream"))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Way {
    Direct,
    Via,
    Tunnel,
}

struct Bench {
    pawl: Pawl,
    token: String,
    port: u16,
    certificate: String,
}

impl Bench {
    fn start(folder: &Path) -> Result<Self> {
        let (port, certificate) = tls::listen(&[HOST], serve)?;
        let home = draft(folder, "# The law comes after its secret.")?;
        fs::write(home.path().join("ca.pem"), &certificate)?;
        fs::write(folder.join("secret"), SECRET)?;
        output_of(pawl(&home).args(["secret", "set", "key"]).stdin(File::open(folder.join("secret"))?))?;
        let place = format!("kind = 'https'\nhost = '{HOST}:{port}'\naddress = '127.0.0.1'");
        let law = format!(
            "[agent.caller]\ncapacity = 1_000_000_000\ndomains = ['pay', 'web', 'tunnel']\n\
             [domain.tunnel]\n{place}\ntunnel = true\n\
             [domain.web]\n{place}\nca = 'ca.pem'\nmethods = ['POST']\n\
             headers.Authorization = 'Bearer {{{{secret.key}}}}'\n"
        );
        let pawl = Pawl::start_with(folder, &law)?;
        Ok(Self { token: pawl.token(CALLER)?, pawl, port, certificate })
    }

    fn open(&self, way: Way) -> Result<Wire> {
        match way {
            Way::Direct => tls::connect(loopback(self.port)?, HOST, &self.certificate),
            Way::Via => self.pawl.connect(),
            Way::Tunnel => {
                let (mut gate, Self { port, token, .. }) = (self.pawl.socket()?, self);
                let request = format!("CONNECT {HOST}:{port} HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n");
                gate.write_all(request.as_bytes())?;
                let head = tls::head(&mut BufReader::new(&gate))?.unwrap_or_default();
                ensure!(head.starts_with("HTTP/1.1 200 "), "no tunnel: {head}");
                tls::connect(gate, HOST, &self.certificate)
            }
        }
    }

    /// Gives bytes a second.
    fn stream(&mut self, way: Way, mib: u64) -> Result<f64> {
        self.pawl.authorized += u64::from(!matches!(way, Way::Direct));
        let request = match way {
            Way::Via => post_as(&self.token, &format!("/via/web/stream/{mib}"), QUESTION),
            Way::Direct | Way::Tunnel => post(&format!("/stream/{mib}"), QUESTION),
        };
        let (bytes, micros) = exchange(&mut self.open(way)?, &request, &mut Checker(0))?;
        ensure!(bytes == mib << 20, "{bytes} bytes came of {mib} MiB");
        Ok(bytes as f64 / micros * 1e6)
    }

    fn peaks(&self) -> Result<Vec<f64>> {
        STAGES.iter().map(|name| self.pawl.server.process(name)?.peak_bytes()).collect()
    }
}

pub fn measure(options: &Options, folder: &Path) -> Result<Vec<Row>> {
    let (mut bench, mut rows) = (Bench::start(folder)?, Vec::new());
    let action = json!({ "domain": "web", "args": { "method": "POST", "path": "/ask", "body": QUESTION } }).to_string();
    let (mut wire, request) = (bench.open(Way::Direct)?, post("/ask", QUESTION));
    for (name, path, body) in [("/action", "/action", action.as_str()), ("/via", "/via/web/ask", QUESTION)] {
        let work = &format!("Added to a small HTTPS request, through `{name}`");
        let call = Call { work, path, body, answer: ANSWER, target: added::TARGET };
        let direct = |length| median(length, || expect(&mut wire, &request, ANSWER));
        let (row, direct) = call.measure(&mut bench.pawl, options.rounds, direct)?;
        rows.extend([row, Row::time(format!("A small HTTPS request made directly, beside `{name}`"), direct)]);
    }

    let long = format!("{} GiB", LONG_MIB >> 10);
    let rate = |how: &str, rate| Row::new(format!("One stream of {long}, {how}"), Unit::BytesPerSecond, rate);
    rows.push(rate("directly", bench.stream(Way::Direct, LONG_MIB)?));
    for (how, way) in [("through `/via`", Way::Via), ("through a tunnel", Way::Tunnel)] {
        // Only a restart lowers a peak.
        bench.pawl.time_a_start()?;
        bench.stream(way, SHORT_MIB)?;
        let short = bench.peaks()?;
        rows.push(rate(how, bench.stream(way, LONG_MIB)?));
        for ((stage, peak), short) in STAGES.iter().zip(bench.peaks()?).zip(short) {
            let row = Row::new(format!("Peak memory of `{stage}`, {long} {how}"), Unit::Bytes, peak);
            rows.push(row.against(&format!("after {SHORT_MIB} MiB"), short, CONSTANT));
        }
    }
    bench.pawl.stop_and_verify().map(|()| rows)
}
