//! One request after another on a connection, for replies that the load generator cannot foresee byte for byte.

use crate::timing::timed;
use crate::tls::{self, Wire};
use anyhow::{Context, Result, ensure};
use std::io::Write;
use std::net::{Ipv4Addr, TcpStream};
use std::time::Duration;

/// How long a reply may pause before the run fails.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn loopback(port: u16) -> Result<TcpStream> {
    let socket = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    socket.set_nodelay(true)?;
    socket.set_read_timeout(Some(PATIENCE))?;
    Ok(socket)
}

/// Sends `request`, and copies the reply's body. Gives its length, and the microseconds until its last byte.
pub fn exchange(wire: &mut Wire, request: &[u8], body: &mut impl Write) -> Result<(u64, f64)> {
    timed(|| {
        wire.get_mut().write_all(request)?;
        let head = tls::head(wire)?.context("a connection was closed")?;
        ensure!(head.starts_with("HTTP/1.1 200 "), "wrong reply: {head}");
        tls::copy_body(wire, &head, body)
    })
}

/// The reply's body, and the microseconds until its last byte.
pub fn ask(wire: &mut Wire, request: &[u8]) -> Result<(String, f64)> {
    let mut body = Vec::new();
    let (_, micros) = exchange(wire, request, &mut body)?;
    Ok((String::from_utf8(body)?, micros))
}

/// The microseconds until a reply, which must hold `wanted`.
pub fn expect(wire: &mut Wire, request: &[u8], wanted: &str) -> Result<f64> {
    let (body, micros) = ask(wire, request)?;
    ensure!(body.contains(wanted), "wrong reply: {body:.600}");
    Ok(micros)
}
