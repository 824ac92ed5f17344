//! One agent's dealings with the gate: its tools, kept current, and its calls.

use super::backlog::Backlog;
use super::results::{self, Reply, Texts};
use super::toolbox::{Toolbox, needs_key, reads_a_file};
use super::{image, say};
use crate::client::{Failure, Gate, Message, Object, Tool};
use rmcp::ErrorData;
use rmcp::model::CallToolResult;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use tokio::sync::{Semaphore, watch};
use tokio::time::{sleep, timeout};

/// As many as the gate runs and puts to operators for one agent. The others wait here, where a cancellation stops them.
const CALLS_SENT_MAX: usize = 48;
/// The requests of all unanswered calls together, and the least that one counts for.
const PENDING_BYTES_MAX: usize = 256 << 20;
const CALL_BYTES_MIN: usize = 256 << 10;
/// How long a list of tools waits for a gate. Clients give a server some ten seconds to start.
const LIST_PATIENCE: Duration = Duration::from_secs(5);
/// The pause between looks for a gate doubles from the first to the second.
const LOOK_PAUSE_MIN: Duration = Duration::from_millis(20);
const LOOK_PAUSE_MAX: Duration = Duration::from_secs(1);

pub struct Agent {
    gate: Gate,
    texts: Texts,
    /// The latest that is known. Receivers hear of each change, but not of the first.
    toolbox: watch::Sender<Option<Arc<Toolbox>>>,
    /// The gate that gave the toolbox still runs, and so does its law.
    is_current: AtomicBool,
    sent: Semaphore,
    pending_bytes: Semaphore,
    /// Filled by a transport that queues its output.
    pub backlog: Backlog,
}

impl Agent {
    pub fn new(gate: Gate, texts: Texts) -> Arc<Self> {
        let [sent, pending_bytes] = [CALLS_SENT_MAX, PENDING_BYTES_MAX].map(Semaphore::new);
        Arc::new(Self {
            gate,
            texts,
            toolbox: watch::Sender::new(None),
            is_current: false.into(),
            sent,
            pending_bytes,
            backlog: Backlog::default(),
        })
    }

    /// Learns the tools anew after every restart of the gate, for ever.
    pub async fn follow_the_law(self: Arc<Self>) {
        let mut pause = LOOK_PAUSE_MIN;
        loop {
            if let Ok((source, closed)) = self.gate.send_and_hold(&Message::tools()).await {
                self.learn(source);
                self.is_current.store(true, Ordering::Relaxed);
                closed.await;
                self.is_current.store(false, Ordering::Relaxed);
                pause = LOOK_PAUSE_MIN;
            }
            sleep(pause).await;
            pause = LOOK_PAUSE_MAX.min(pause * 2);
        }
    }

    pub fn changes(&self) -> watch::Receiver<Option<Arc<Toolbox>>> {
        self.toolbox.subscribe()
    }

    pub fn known(&self) -> Option<Arc<Toolbox>> {
        self.toolbox.borrow().clone()
    }

    fn learn(&self, source: Vec<u8>) -> Arc<Toolbox> {
        self.known().filter(|known| known.source == source).unwrap_or_else(|| {
            let toolbox = Arc::new(Toolbox::new(source));
            self.toolbox.send_if_modified(|known| known.replace(toolbox.clone()).is_some());
            toolbox
        })
    }

    pub async fn ask_for_tools(&self) -> Result<Arc<Toolbox>, Failure> {
        let source = self.gate.send(&Message::tools()).await;
        Ok(self.learn(source.map_err(|failure| Failure::NotSent(failure.into()))?))
    }

    /// With no gate, the last tools known, or none. An error would make a client give the server up.
    pub async fn list(&self) -> Arc<Toolbox> {
        if let Ok(Ok(toolbox)) = timeout(LIST_PATIENCE, self.ask_for_tools()).await {
            if toolbox.is_refused {
                say("the gate knows no such agent, so there are no tools; `pawl explain` says why");
            }
            return toolbox;
        }
        say("the gate does not answer; the tools will be announced once it runs");
        self.toolbox.send_if_modified(|known| {
            known.get_or_insert_default();
            false
        });
        self.known().unwrap_or_default()
    }

    pub async fn call(&self, name: &str, arguments: Object) -> Result<CallToolResult, ErrorData> {
        let known = self.known().filter(|known| self.is_current.load(Ordering::Relaxed) && known.find(name).is_some());
        let toolbox = match known {
            Some(toolbox) => toolbox,
            None => match self.ask_for_tools().await {
                Ok(toolbox) => toolbox,
                Err(failure) => return Ok(results::failed(failure)),
            },
        };
        match toolbox.find(name) {
            Some(tool) => Ok(self.perform(tool, arguments).await.unwrap_or_else(|failed| *failed)),
            None if toolbox.is_refused => Ok(results::refusal()),
            None => Err(ErrorData::invalid_params(format!("there is no tool named {name:.64}"), None)),
        }
    }

    async fn perform(&self, tool: &Tool, arguments: Object) -> Result<CallToolResult, Box<CallToolResult>> {
        let wants_whole_file = reads_a_file(tool) && arguments.values().filter(|value| !value.is_null()).count() == 1;
        let again = wants_whole_file.then(|| arguments.clone());
        let mut reply = self.act(tool, arguments).await?;
        // A page of an image is of no use to a model.
        if let Some((mut arguments, length)) = again.zip(reply.result.as_ref().and_then(image::whole_length)) {
            arguments.insert("length".into(), length.into());
            // The first page was charged, so it is the answer if no better one comes.
            let whole = self.act(tool, arguments).await.ok().filter(|whole| whole.result.is_some());
            reply = whole.unwrap_or(reply);
        }
        Ok(results::present(reply, reads_a_file(tool)))
    }

    async fn act(&self, tool: &Tool, arguments: Object) -> Result<Reply, Box<CallToolResult>> {
        let body = tool.request(arguments).map_err(results::not_sent)?;
        let _room = (self.pending_bytes.try_acquire_many(body.len().max(CALL_BYTES_MIN) as u32))
            .map_err(|_| results::not_sent("too many calls are waiting; try again when some have ended"))?;
        let mut action = Message::action(body);
        if needs_key(tool) {
            action = action.keyed(None).map_err(results::not_sent)?;
        }
        let _turn = self.sent.acquire().await;
        self.backlog.room().await;
        let reply = self.gate.send(&action).await.map_err(results::failed)?;
        let texts = if reads_a_file(tool) { self.texts } else { Texts::Decoded };
        Ok(Reply::read(&reply, texts).map_err(|error| results::failed(Failure::Silence(error)))?)
    }
}
