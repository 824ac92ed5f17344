//! HTTP to the gate.

use anyhow::{Context, Result, ensure};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::header::{AUTHORIZATION, HOST, HeaderValue};
use hyper::{HeaderMap, Method, Request};
use hyper_util::rt::TokioIo;
use pawl_abi::bounds::TURN_BYTES_MAX;
use serde_json::Value;
use std::path::Path;

pub struct Client {
    sender: SendRequest<Full<Bytes>>,
    headers: HeaderMap,
}

impl Client {
    pub async fn connect(socket: &Path, token: Option<&str>, turn: Option<&str>) -> Result<Self> {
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
        let stream = pawl_stage::socket::connect(socket)
            .with_context(|| format!("cannot reach the gate at {socket:?}, which `pawl up` runs"))?;
        stream.set_nonblocking(true)?;
        let (sender, connection) = handshake(TokioIo::new(tokio::net::UnixStream::from_std(stream)?)).await?;
        tokio::spawn(connection);
        Ok(Self { sender, headers })
    }

    /// A `POST` of `body`, or else a `GET`.
    pub async fn send(&mut self, path: &str, body: Option<String>) -> Result<Value> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut request = Request::builder().method(method).uri(path).body(body.unwrap_or_default().into())?;
        request.headers_mut().clone_from(&self.headers);
        self.sender.ready().await?;
        let reply = self.sender.send_request(request).await?.collect().await?.to_bytes();
        Ok(serde_json::from_slice(&reply)?)
    }
}
