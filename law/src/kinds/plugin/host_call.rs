//! What a running plugin asks of the world, held against its manifest and then against a domain that it uses.

use crate::kinds::files::Op;
use crate::kinds::text::excerpt;
use crate::kinds::{Effect, Fields, Kind};
use crate::{Action, Agent, Denial, Law};
use pawl_abi::Reason;
use pawl_abi::bounds::PLUGIN_TRANSFER_BYTES_MAX;
use pawl_abi::wire::{NO_DOMAIN, Order};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::to_raw_value;
use std::collections::BTreeMap;

/// The tail of a `HostCall` record, as JSON. Its answer is the result of the operation or the request.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[expect(missing_docs, reason = "fields are named after the arguments of `files` and `https` domains")]
pub enum HostCall {
    /// One page of a file.
    Read { path: String, offset: u64 },
    /// One page of a folder.
    List { path: String, after: Option<String> },
    /// A whole file.
    Write { path: String, base64: String },
    /// One request.
    Fetch { host: String, method: String, path: String, headers: BTreeMap<String, String>, body_base64: String },
}

impl Law {
    /// What `call` means, from the plugin of the domain `plugin_id` while it runs for `agent`. It costs nothing.
    pub fn host_call(&self, agent: &Agent, plugin_id: u64, call: &[u8]) -> Result<Action, Denial> {
        let granted = self.domain(plugin_id).filter(|(at, _)| self.is_granted(agent.number, *at));
        let granted = granted.and_then(|(_, domain)| Some((domain, &domain.plugin()?.pin.manifest)));
        let (domain, manifest) = granted.ok_or_else(|| Denial::new(Reason::NotGranted, "the plugin"))?;
        let (host, op, args) = match serde_json::from_slice(call).map_err(|_| Denial::malformed("not a host call"))? {
            HostCall::Read { path, offset } => {
                (None, "read", json!({ "path": path, "offset": offset, "length": PLUGIN_TRANSFER_BYTES_MAX }))
            }
            HostCall::List { path, after } => (None, "list", json!({ "path": path, "after": after })),
            HostCall::Write { path, base64 } => (None, "write", json!({ "path": path, "base64": base64 })),
            HostCall::Fetch { host, method, path, headers, body_base64 } => {
                let args = json!({ "method": method, "path": path, "headers": headers, "body_base64": body_base64 });
                (Some(host), crate::kinds::https::REQUEST, args)
            }
        };
        // A domain is used only for a host that the manifest declares.
        let used = self.used_by(domain).find(|used| match &used.kind {
            Kind::Https(https) => host.as_ref() == Some(&https.origin.host),
            _ => host.is_none(),
        });
        let unserved = || format!("`uses` has no domain for {}", host.as_deref().map_or("files".into(), excerpt));
        let used = used.ok_or_else(|| Denial::new(Reason::NotGranted, unserved()))?;
        let args = to_raw_value(&args).map_err(Denial::malformed)?;
        let fields =
            Fields { domain: "".into(), magnitude: None, payload: None, op: Some(op.into()), args: Some(&args) };
        let effect = match used.kind.interpret(&fields, call.len(), agent)?.1 {
            Effect::Files(op) => {
                let paths = Vec::from_iter(manifest.paths(matches!(op, Op::Write { .. })).cloned());
                match &op {
                    Op::Read { path, .. } | Op::List { path, .. } | Op::Write { path, .. }
                        if paths.iter().any(|declared| path.starts_with(declared)) => {}
                    _ => return Err(Denial::new(Reason::NotGranted, format!("not in its manifest: {}", op.summary()))),
                }
                Effect::Files(Op::Within { paths, op: Box::new(op) })
            }
            other => other,
        };
        let worker = self.worker_for(agent, &used.kind);
        Ok(Action { domain_id: used.id, magnitude: 0, effect, is_record_only: false, needs_approval: false, worker })
    }

    /// What a worker is to do for `order`, whose `tail` is an agent's request or a plugin's host call.
    pub fn interpret_order(&self, order: &Order, tail: &[u8]) -> Option<Action> {
        let agent = self.agent(order.agent)?;
        match order.for_plugin {
            NO_DOMAIN => self.interpret(agent, tail).ok(),
            plugin_id => self.host_call(agent, plugin_id, tail).ok(),
        }
    }
}
