//! From a request to its reply.

use super::admission::{self, Barred};
use super::board::Board;
use super::views::{self, Query, Trouble};
use super::{Tokens, assets, metrics};
use crate::text::write_json_line;
use http_body_util::Full;
use hyper::body::Bytes;
use hyper::header::{ALLOW, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::http::request::Parts;
use hyper::{Response, StatusCode};
use serde_json::{Value, json};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

/// Views that are worked out at once, each on a thread.
const VIEWS_AT_ONCE_MAX: usize = 4;
/// How long `/api/summary?after=` waits for a change. The page takes a much longer silence for a lost server.
const WAIT_MAX: Duration = Duration::from_secs(30);

/// Trusted types with no policy make every way from a string to markup or code throw.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const ALWAYS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("content-security-policy", POLICY),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
];

type Reply = Response<Full<Bytes>>;

pub(super) struct Site {
    board: Arc<Board>,
    tokens: Tokens,
    threads: Arc<Semaphore>,
}

impl Site {
    pub fn new(board: Arc<Board>, tokens: Tokens) -> Self {
        Self { board, tokens, threads: Arc::new(Semaphore::new(VIEWS_AT_ONCE_MAX)) }
    }

    /// Calls `on_token` as soon as the request has shown a good one.
    pub async fn answer(&self, request: Parts, on_token: impl FnOnce()) -> Reply {
        let path = request.uri.path();
        if let Some((media_type, text)) = assets::find(path) {
            return admission::to_page(&request).map_or_else(barred, |()| reply(StatusCode::OK, media_type, text));
        }
        if let Err(why) = admission::to_data(&request, &self.tokens) {
            return barred(why);
        }
        on_token();
        let query = Query::parse(request.uri.query().unwrap_or_default());
        if let ("/api/summary", Ok(Some(version))) = (path, query.number("after")) {
            let _ = tokio::time::timeout(WAIT_MAX, self.board.changed_since(version)).await;
        }
        match (path, path.strip_prefix("/api/").and_then(views::named)) {
            ("/api/token", _) => data(StatusCode::OK, &json!({ "token": self.tokens.own.expose() })),
            ("/metrics", _) => {
                self.work(|board| reply(StatusCode::OK, metrics::MEDIA_TYPE, metrics::text(board))).await
            }
            (_, Some(view)) => self.work(move |board| shown(view(board, &query))).await,
            (_, None) => failure(
                StatusCode::NOT_FOUND,
                "there is nothing at this path; for scripts, use /metrics, `--json` or `pawl index export`",
            ),
        }
    }

    async fn work(&self, work: impl FnOnce(&Board) -> Reply + Send + 'static) -> Reply {
        let (board, turn) = (self.board.clone(), self.threads.clone().acquire_owned().await);
        let done = tokio::task::spawn_blocking(move || (work(&board), turn).0).await;
        done.unwrap_or_else(|why| failure(StatusCode::INTERNAL_SERVER_ERROR, why))
    }
}

fn shown(view: Result<Value, Trouble>) -> Reply {
    match view {
        Ok(view) => data(StatusCode::OK, &view),
        Err(Trouble::BadQuery(why)) => failure(StatusCode::BAD_REQUEST, why),
        Err(Trouble::NotFound(why)) => failure(StatusCode::NOT_FOUND, why),
        Err(Trouble::Unreadable(why)) => failure(StatusCode::SERVICE_UNAVAILABLE, why),
    }
}

fn barred(why: Barred) -> Reply {
    let (status, words, header) = match why {
        Barred::Foreign => (StatusCode::FORBIDDEN, "Host must be a loopback name, and no other site may ask", None),
        Barred::NotReading => (StatusCode::METHOD_NOT_ALLOWED, "the dashboard only reads", Some((ALLOW, "GET, HEAD"))),
        Barred::NoToken => {
            (StatusCode::UNAUTHORIZED, "send `Authorization: Bearer TOKEN`", Some((WWW_AUTHENTICATE, "Bearer")))
        }
    };
    let mut reply = failure(status, words);
    reply.headers_mut().extend(header.map(|(name, value)| (name, HeaderValue::from_static(value))));
    reply
}

fn failure(status: StatusCode, why: impl ToString) -> Reply {
    data(status, &json!({ "error": why.to_string() }))
}

fn data(status: StatusCode, value: &Value) -> Reply {
    let mut line = Vec::new();
    let written = write_json_line(&mut line, value);
    reply(written.map_or(StatusCode::INTERNAL_SERVER_ERROR, |()| status), "application/json", line)
}

fn reply(status: StatusCode, media_type: &'static str, body: impl Into<Bytes>) -> Reply {
    let mut reply = Response::new(Full::new(body.into()));
    *reply.status_mut() = status;
    for (name, value) in ALWAYS {
        reply.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    reply
}
