//! Both ends of HTTPS on loopback, for the services that tests and benchmarks stand in for.

use anyhow::Result;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Arc;

pub trait Duplex: Read + Write + Send {}

impl<T: Read + Write + Send> Duplex for T {}

pub type Wire = BufReader<Box<dyn Duplex>>;

/// Serves each connection in a thread, and gives the port and a certificate for `hosts`. With none, there is no TLS.
pub fn listen(
    hosts: &[&str],
    serve: impl Fn(&mut Wire) -> io::Result<()> + Send + Sync + 'static,
) -> Result<(u16, String)> {
    listen_at(Ipv4Addr::LOCALHOST, hosts, serve)
}

pub fn listen_at(
    address: Ipv4Addr,
    hosts: &[&str],
    serve: impl Fn(&mut Wire) -> io::Result<()> + Send + Sync + 'static,
) -> Result<(u16, String)> {
    let made = rcgen::generate_simple_self_signed(Vec::from_iter(hosts.iter().map(|&host| host.into())))?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[expect(deprecated, reason = "ring is the one provider in the build")]
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key)?;
    let (config, serve) = ((!hosts.is_empty()).then(|| Arc::new(config)), Arc::new(serve));
    let listener = TcpListener::bind((address, 0))?;
    let port = listener.local_addr()?.port();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let (config, serve) = (config.clone(), serve.clone());
            std::thread::spawn(move || -> Result<()> {
                socket.set_nodelay(true)?;
                Ok(serve(&mut BufReader::new(match config {
                    Some(config) => Box::new(StreamOwned::new(ServerConnection::new(config)?, socket)),
                    None => Box::new(socket),
                }))?)
            });
        }
    });
    Ok((port, made.cert.pem()))
}

/// Speaks TLS on `socket` to `host`, which must show `certificate`.
pub fn connect(socket: impl Duplex + 'static, host: &str, certificate: &str) -> Result<Wire> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(certificate.as_bytes())?)?;
    #[expect(deprecated, reason = "ring is the one provider in the build")]
    let config = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let tls = ClientConnection::new(config.into(), host.to_owned().try_into()?)?;
    Ok(BufReader::new(Box::new(StreamOwned::new(tls, socket))))
}

/// The next head of a request or a reply, or `None` if the connection has ended.
pub fn head(wire: &mut impl BufRead) -> io::Result<Option<String>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if wire.read_line(&mut head)? == 0 {
            return Ok(None);
        }
    }
    Ok(Some(head))
}

pub fn header<'a>(message: &'a str, name: &str) -> Option<&'a str> {
    let mut headers = message.lines().take_while(|line| !line.is_empty()).filter_map(|line| line.split_once(": "));
    headers.find_map(|(found, value)| found.eq_ignore_ascii_case(name).then_some(value))
}

pub fn content_length(head: &str) -> Option<u64> {
    header(head, "content-length")?.parse().ok()
}

/// The next request's head and body.
pub fn request(wire: &mut Wire) -> io::Result<Option<String>> {
    let Some(mut request) = head(wire)? else { return Ok(None) };
    wire.take(content_length(&request).unwrap_or(0)).read_to_string(&mut request)?;
    Ok(Some(request))
}

/// `head` is a status, and any headers after it.
pub fn reply(out: &mut impl Write, head: &str, body: &[u8]) -> io::Result<()> {
    out.write_all(&[format!("HTTP/1.1 {head}\r\ncontent-length: {}\r\n\r\n", body.len()).as_bytes(), body].concat())
}

/// Copies the body that follows `head` in a reply, and gives its length.
pub fn copy_body(wire: &mut impl BufRead, head: &str, to: &mut impl Write) -> Result<u64> {
    if let Some(length) = content_length(head) {
        return Ok(io::copy(&mut wire.take(length), to)?);
    }
    let mut total = 0;
    loop {
        let mut size = String::new();
        wire.read_line(&mut size)?;
        let size = u64::from_str_radix(size.trim(), 16)?;
        total += io::copy(&mut wire.take(size), to)?;
        wire.read_exact(&mut [0; 2])?;
        if size == 0 {
            return Ok(total);
        }
    }
}
