//! The load of a storm: agents that ask without rest, hang up at any point, and note all that they send and hear.

use super::AGENTS;
use crate::harness::*;
use base64::prelude::{BASE64_STANDARD, Engine};
use fastrand::Rng;
use serde_json::{Value, json};
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

/// A batch this long overflows the smallest socket buffer on every link.
const BATCH_MAX: usize = 64;

/// One action, whose bytes are like no other's, and what became of it.
#[derive(Debug)]
pub struct Action {
    pub agent: usize,
    pub request: Value,
    /// The line that it adds to its agent's file, if it is an edit.
    pub marker: Option<String>,
    /// How often it was sent whole and no reply was heard.
    pub silences: usize,
    pub replies: Vec<Value>,
}

/// What the agents share with the storm.
#[derive(Default)]
pub struct Load {
    is_over: AtomicBool,
    replies: AtomicUsize,
}

/// The agents work until this is dropped.
pub struct Working<'a>(&'a Load);

impl Drop for Working<'_> {
    fn drop(&mut self) {
        self.0.is_over.store(true, Relaxed);
    }
}

impl Load {
    pub fn begin(&self) -> Working<'_> {
        Working(self)
    }

    /// Waits until work is flowing, so that a slow machine still has its kills under load.
    pub fn wait_for_replies(&self) {
        let before = self.replies.load(Relaxed);
        eventually("the agents get replies", || self.replies.load(Relaxed) >= before + AGENTS);
    }
}

pub struct Agent<'a> {
    deployment: &'a Deployment,
    load: &'a Load,
    connection: usize,
    random: Rng,
    client: Option<Client>,
    actions: Vec<Action>,
}

impl<'a> Agent<'a> {
    pub fn new(deployment: &'a Deployment, load: &'a Load, connection: usize, random: Rng) -> Self {
        Self { deployment, load, connection, random, client: None, actions: Vec::new() }
    }

    pub fn work(mut self) -> Vec<Action> {
        let uses_keys = self.connection >= AGENTS;
        while !self.load.is_over.load(Relaxed) {
            let first = self.actions.len();
            let count = if self.random.u8(..8) == 0 { self.random.usize(2..=BATCH_MAX) } else { 1 };
            (0..count).for_each(|_| self.invent_action());
            if uses_keys {
                // Until there is a reply, and sometimes again after that.
                let key = format!("Idempotency-Key: {first}\r\n");
                while !self.attempt(first, &key) || self.random.u8(..8) == 0 {}
            } else {
                self.attempt(first, "");
            }
        }
        self.actions
    }

    fn invent_action(&mut self) {
        let (agent, name) = (self.connection % AGENTS, format!("{}.{}", self.connection, self.actions.len()));
        let marker = (self.random.u8(..8) == 0).then(|| name.clone());
        let request = if marker.is_some() {
            files("edit", json!({ "path": format!("a{agent}"), "old": "$", "new": format!("{name}\n$") }))
        } else {
            json!({ "domain": "pay", "magnitude": self.random.u64(1..10), "payload": BASE64_STANDARD.encode(name) })
        };
        self.actions.push(Action { agent, request, marker, silences: 0, replies: Vec::new() });
    }

    /// Sends the actions from `first` on as one request, and says whether a reply came.
    fn attempt(&mut self, first: usize, key: &str) -> bool {
        let name = format!("a{}", self.connection % AGENTS);
        let mut client = self.client.take().unwrap_or_else(|| self.deployment.client_as(&name));
        let (actions, headers) = (&mut self.actions[first..], format!("{}{key}", client.headers));
        let bytes = match &*actions {
            [only] => post("/action", &headers, only.request.to_string()),
            batch => post("/actions", &headers, Value::from_iter(batch.iter().map(|a| a.request.clone())).to_string()),
        };
        let (sent_bytes, waits) = match self.random.u8(..16) {
            0 => (self.random.usize(..bytes.len()), false),
            1 => (bytes.len(), false),
            _ => (bytes.len(), true),
        };
        if client.stream.get_mut().write_all(&bytes[..sent_bytes]).is_err() || sent_bytes < bytes.len() {
            return false;
        }
        let Some(reply) = waits.then(|| client.receive()).flatten() else {
            actions.iter_mut().for_each(|action| action.silences += 1);
            return false;
        };
        let replies = if let Value::Array(replies) = reply { replies } else { vec![reply] };
        assert_eq!(replies.len(), actions.len());
        actions.iter_mut().zip(replies).for_each(|(action, reply)| action.replies.push(reply));
        self.load.replies.fetch_add(1, Relaxed);
        self.client = Some(client);
        true
    }
}
