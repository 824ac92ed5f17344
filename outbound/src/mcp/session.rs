//! One session with an MCP server over Streamable HTTP. Any number of requests may be under way in it.

use super::events::{Events, TooLarge};
use crate::failure::{Extent, Failure};
use crate::service::Service;
use http_body_util::{BodyExt, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::CONTENT_TYPE;
use hyper::{Response, StatusCode};
use pawl_abi::bounds::RESULT_BYTES_MAX;
use pawl_actuator::mcp::{self, Answer, Heard, Listing, Request};
use pawl_law::kinds::https::Call;
use pawl_law::kinds::mcp::Offer;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use tokio::time::{sleep, timeout};

const JSON: &str = "application/json";
const EVENTS: &str = "text/event-stream";
const SESSION_HEADER: &str = "mcp-session-id";
/// The id of a session, or of an event.
const ID_BYTES_MAX: usize = 4 << 10;
/// Before a stream is taken up again, unless the server asks for longer.
const RETRY_TIME_MIN: Duration = Duration::from_millis(100);
/// For a message that nobody waits for, and for the end of a stream that has given its answer.
const COURTESY_TIME_MAX: Duration = Duration::from_secs(2);
/// A server's own requests during one of Pawl's. Each reply is a request that no frame has paid for.
const QUESTIONS_MAX: usize = 256;
const TOO_LARGE: &str = "its reply is too large";

pub(super) enum Trouble {
    /// The server has answered with this, which is no success.
    Status(StatusCode),
    Failed(Failure),
}

impl From<Failure> for Trouble {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Trouble> for Failure {
    fn from(trouble: Trouble) -> Self {
        match trouble {
            Trouble::Status(status) => Self::unusable(format_args!("it has answered with status {status}")),
            Trouble::Failed(failure) => failure,
        }
    }
}

impl Trouble {
    /// Whether the server is down or busy, which says nothing of the session.
    pub fn is_outage(&self) -> bool {
        match self {
            Self::Status(status) => matches!(status.as_u16(), 429 | 502..=504),
            Self::Failed(failure) => failure.extent != Extent::Unknown,
        }
    }

    /// Whether the server may have forgotten the session. The protocol says 404, and many servers say 400.
    pub fn is_expiry(&self) -> bool {
        matches!(self, Self::Status(StatusCode::NOT_FOUND | StatusCode::BAD_REQUEST))
    }
}

pub(super) struct Session {
    service: &'static Service,
    /// Its id, if the server keeps a state, and its version.
    headers: BTreeMap<String, String>,
    last_id: AtomicU64,
}

fn id_text(id: &[u8]) -> Result<String, Failure> {
    let id = str::from_utf8(id).ok().filter(|id| id.len() <= ID_BYTES_MAX && !id.contains(char::is_control));
    id.map(str::to_owned).ok_or_else(|| Failure::unusable("it has given an id that no header can hold"))
}

/// Reads the rest of `body` in the background, so that its connection can be used again.
fn drain(mut body: Incoming) {
    tokio::spawn(timeout(COURTESY_TIME_MAX, async move { while let Some(Ok(_)) = body.frame().await {} }));
}

impl Session {
    pub async fn open(service: &'static Service) -> Result<Self, Trouble> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Welcome {
            protocol_version: String,
        }
        let mut session = Self { service, headers: BTreeMap::new(), last_id: AtomicU64::new(0) };
        let (hello, id) = (Request::hello(), session.next_id());
        let response = session.post(hello.message(id)).await?;
        if let Some(id) = response.headers().get(SESSION_HEADER) {
            session.headers.insert(SESSION_HEADER.into(), id_text(id.as_bytes())?);
        }
        let welcome = hello.require(session.answer(response, id).await?).map_err(Failure::unusable)?;
        let Welcome { protocol_version: version } = serde_json::from_str(welcome.get()).map_err(Failure::unusable)?;
        if !mcp::VERSIONS.contains(&&*version) {
            return Err(Failure::unusable(format_args!("it speaks version {version:.32} of the protocol")).into());
        }
        session.headers.insert("mcp-protocol-version".into(), version);
        session.tell(mcp::INITIALIZED.into()).await.map(|()| session)
    }

    pub fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed) + 1
    }

    /// The server's tools as they are now, or `only` that one.
    pub async fn tools(&self, only: Option<&str>) -> Result<Offer, Trouble> {
        let mut listing = Listing::new(only);
        while let Some(request) = listing.request() {
            let answer = self.request(&request, self.next_id()).await?;
            request.require(answer).and_then(|page| listing.add(&page)).map_err(Failure::unusable)?;
        }
        Ok(listing.offer)
    }

    /// Sends `request` once, and waits for its answer.
    pub async fn request(&self, request: &Request, id: u64) -> Result<Answer, Trouble> {
        let response = self.post(request.message(id)).await?;
        // Whatever fails from here on, the request has arrived.
        self.answer(response, id).await.map_err(|trouble| Failure { extent: Extent::Unknown, ..trouble.into() }.into())
    }

    /// Tells the server that nobody waits for the request with this id.
    pub async fn cancel(&self, id: u64) {
        let _ = timeout(COURTESY_TIME_MAX, self.tell(mcp::cancellation(id))).await;
    }

    /// Lets the server forget the session. It may decline.
    pub async fn close(self) {
        if self.headers.contains_key(SESSION_HEADER) {
            let _ = timeout(COURTESY_TIME_MAX, self.send("DELETE", &[], String::new())).await;
        }
    }

    /// Sends a message that has no answer.
    async fn tell(&self, message: String) -> Result<(), Trouble> {
        self.post(message).await.map(|response| drain(response.into_body()))
    }

    async fn post(&self, message: String) -> Result<Response<Incoming>, Trouble> {
        self.send("POST", &[("accept", &format!("{JSON}, {EVENTS}")), ("content-type", JSON)], message).await
    }

    async fn send(&self, method: &str, own: &[(&str, &str)], body: String) -> Result<Response<Incoming>, Trouble> {
        let mut headers = self.headers.clone();
        headers.extend(own.iter().map(|&(name, value)| (name.into(), value.into())));
        let (method, [path, query]) = (method.into(), Default::default());
        let response = self.service.send(Call { method, path, query, headers, body: body.into(), is_streamed: false });
        match response.await? {
            response if response.status().is_success() => Ok(response),
            response => Err(Trouble::Status(response.status())),
        }
    }

    /// Finds the answer with this id in `response`, and in the streams that take it up if it ends early.
    async fn answer(&self, mut response: Response<Incoming>, id: u64) -> Result<Answer, Trouble> {
        let (mut events, ended) = (Events::default(), || Failure::unusable("its reply has ended with no answer"));
        let mut questions = 0;
        loop {
            let (head, mut body) = response.into_parts();
            if !self.service.can_check(&head.headers) {
                return Err(Failure::unusable("its reply is so encoded that it cannot be checked for secrets").into());
            }
            let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
            match &*content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase() {
                EVENTS => {}
                JSON => {
                    return Ok(self.hear(whole(body).await?.into(), id, &mut questions).await?.ok_or_else(ended)?);
                }
                _ => return Err(Failure::unusable("its reply is neither JSON nor a stream of events").into()),
            }
            while let Some(Ok(frame)) = body.frame().await {
                let messages = events.add(&frame.into_data().unwrap_or_default());
                for message in messages.map_err(|TooLarge| Failure::unusable(TOO_LARGE))? {
                    if let Some(answer) = self.hear(message, id, &mut questions).await? {
                        drain(body);
                        return Ok(answer);
                    }
                }
            }
            let last_id = Some(id_text(&events.last_id)?).filter(|id| !id.is_empty()).ok_or_else(ended)?;
            events.reconnect();
            sleep(events.retry.unwrap_or_default().max(RETRY_TIME_MIN)).await;
            response = self.send("GET", &[("accept", EVENTS), ("last-event-id", &last_id)], String::new()).await?;
        }
    }

    /// Nothing reads a message before its secrets are out.
    async fn hear(&self, message: Vec<u8>, id: u64, questions: &mut usize) -> Result<Option<Answer>, Trouble> {
        let message = self.service.redactor.json(message);
        match mcp::hear(&message.ok_or_else(|| Failure::unusable("its reply cannot be rid of secrets"))?, id) {
            Heard::Answer(answer) => Ok(Some(answer)),
            Heard::Question(_) if *questions == QUESTIONS_MAX => Err(Failure::unusable("it asks too much").into()),
            Heard::Question(reply) => {
                *questions += 1;
                self.tell(reply).await.map(|()| None)
            }
            // The tools are listed before every call.
            Heard::ToolsChanged | Heard::Noise => Ok(None),
        }
    }
}

async fn whole(body: Incoming) -> Result<Bytes, Failure> {
    let collected = Limited::new(body, RESULT_BYTES_MAX).collect().await;
    collected.map(|whole| whole.to_bytes()).map_err(|error| match error.downcast::<hyper::Error>() {
        Ok(error) => Failure::of(&*error, false),
        Err(_) => Failure::unusable(TOO_LARGE),
    })
}
