//! HTTP to the gate, with safe retries.

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::handshake;
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::{HeaderMap, Method, Request};
use hyper_util::rt::TokioIo;
use pawl_abi::bounds::{RETRY_KEY_BYTES_MAX, TURN_BYTES_MAX};
use pawl_stage::socket::connect;
use serde_json::Value;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// How long after its first failure a request is still sent again.
const RETRY_WINDOW: Duration = Duration::from_secs(15);
const RETRY_PAUSE: Duration = Duration::from_millis(50);

pub struct Client {
    socket: PathBuf,
    headers: HeaderMap,
    unused: Option<UnixStream>,
}

impl Client {
    /// A client for one action, which goes by `key`. It fails at once if no gate is there.
    pub fn connect(socket: &Path, token: Option<&str>, turn: Option<&str>, key: Option<&str>) -> Result<Self> {
        let mut headers = HeaderMap::from_iter([(HOST, HeaderValue::from_static("pawl"))]);
        if let Some(token) = token {
            headers.insert(
                AUTHORIZATION,
                format!("Bearer {token}").try_into().context("the token is not one line of text")?,
            );
        }
        if let Some(turn) = turn {
            ensure!(turn.len() <= TURN_BYTES_MAX, "--turn takes at most {TURN_BYTES_MAX} bytes");
            headers.insert("pawl-turn", turn.try_into().context("--turn takes one line of text")?);
        }
        let key = key.map_or_else(crate::seal::random_hex, |key| Ok(key.trim().to_owned()))?;
        ensure!((1..=RETRY_KEY_BYTES_MAX).contains(&key.len()), "--key takes 1 to {RETRY_KEY_BYTES_MAX} bytes");
        headers.insert("idempotency-key", key.try_into().context("--key takes one line of text")?);
        let stream =
            connect(socket).with_context(|| format!("cannot reach the gate at {socket:?}, which `pawl up` runs"))?;
        Ok(Self { socket: socket.to_owned(), headers, unused: Some(stream) })
    }

    /// A `POST` of `body`, or else a `GET`. After silence it is sent again, which the key makes safe.
    pub async fn send(&mut self, path: &str, body: Option<String>) -> Result<Value> {
        let (body, mut give_up) = (body.map(Bytes::from), None);
        loop {
            match self.send_once(path, body.clone()).await {
                Err(_) if Instant::now() < *give_up.get_or_insert(Instant::now() + RETRY_WINDOW) => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                ended => return ended,
            }
        }
    }

    async fn send_once(&mut self, path: &str, body: Option<Bytes>) -> Result<Value> {
        let stream = self.unused.take().map_or_else(|| connect(&self.socket), Ok)?;
        stream.set_nonblocking(true)?;
        let (mut sender, connection) = handshake(TokioIo::new(tokio::net::UnixStream::from_std(stream)?)).await?;
        tokio::spawn(connection);
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = Request::builder().method(method).uri(path).body(Full::new(body.unwrap_or_default()))?;
        request.headers_mut().clone_from(&self.headers);
        Ok(serde_json::from_slice(&sender.send_request(request).await?.collect().await?.to_bytes())?)
    }
}
