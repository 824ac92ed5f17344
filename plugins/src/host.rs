//! The `host` interface. Each function only asks the actuator, which judges and performs it.

use crate::bindings::pawl::plugin::host::{Entry, Host, Request, Response};
use crate::link::Link;
use base64::prelude::*;
use pawl_abi::bounds::PLUGIN_TRANSFER_BYTES_MAX;
use pawl_law::kinds::plugin::HostCall;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::time::Instant;

/// In one listing.
const ENTRIES_MAX: usize = 100_000;

/// Asks on behalf of one order.
pub(crate) struct Asker {
    order: Option<(&'static Link, u64)>,
    pub deadline: Instant,
}

/// Text, or bytes in base64: a page of a file or the body of a reply.
#[derive(Deserialize)]
struct Data {
    #[serde(alias = "body")]
    content: Option<String>,
    #[serde(alias = "body_base64")]
    base64: Option<String>,
}

impl Data {
    fn bytes(self) -> Result<Vec<u8>, String> {
        let decoded = || BASE64_STANDARD.decode(self.base64.unwrap_or_default()).map_err(|error| error.to_string());
        self.content.map_or_else(decoded, |text| Ok(text.into_bytes()))
    }
}

fn require_transferable(bytes: usize) -> Result<(), String> {
    let too_large = || format!("a plugin can read or send {} MiB at once", PLUGIN_TRANSFER_BYTES_MAX >> 20);
    (bytes <= PLUGIN_TRANSFER_BYTES_MAX).then_some(()).ok_or_else(too_large)
}

impl Asker {
    pub fn new(link: &'static Link, engagement: u64) -> Self {
        Self { order: Some((link, engagement)), deadline: Instant::now() }
    }

    /// To which nothing is available.
    pub fn none() -> Self {
        Self { order: None, deadline: Instant::now() }
    }

    fn ask<T: DeserializeOwned>(&self, call: &HostCall) -> Result<T, String> {
        #[derive(Deserialize)]
        struct Failure {
            error: String,
        }
        let (link, engagement) = self.order.ok_or("not available")?;
        let call = serde_json::to_vec(call).map_err(|error| error.to_string())?;
        match link.ask(engagement, &call, self.deadline)? {
            Ok(json) => serde_json::from_slice(&json).map_err(|error| error.to_string()),
            Err(json) => Err(serde_json::from_slice(&json).map_or("failed".into(), |Failure { error }| error)),
        }
    }
}

impl Host for Asker {
    fn read_file(&mut self, path: String) -> Result<Vec<u8>, String> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(flatten)]
            data: Data,
            size: usize,
            truncated: bool,
        }
        let mut file = Vec::new();
        loop {
            let page: Page = self.ask(&HostCall::Read { path: path.clone(), offset: file.len() as u64 })?;
            file.append(&mut page.data.bytes()?);
            require_transferable(page.size.max(file.len()))?;
            if !page.truncated {
                return Ok(file);
            }
        }
    }

    fn list_folder(&mut self, path: String) -> Result<Vec<Entry>, String> {
        #[derive(Deserialize)]
        struct Page {
            entries: Vec<Listed>,
            next: Option<Next>,
        }
        #[derive(Deserialize)]
        struct Listed {
            name: String,
            r#type: String,
        }
        #[derive(Deserialize)]
        struct Next {
            after: String,
        }
        let (mut all, mut after) = (Vec::new(), None);
        while all.len() < ENTRIES_MAX {
            let Page { entries, next } = self.ask(&HostCall::List { path: path.clone(), after })?;
            all.extend(entries.into_iter().map(|entry| Entry { name: entry.name, is_folder: entry.r#type == "dir" }));
            let Some(next) = next else { return Ok(all) };
            after = Some(next.after);
        }
        Err(format!("the folder has more than {ENTRIES_MAX} entries"))
    }

    fn write_file(&mut self, path: String, content: Vec<u8>) -> Result<(), String> {
        require_transferable(content.len())?;
        self.ask::<serde::de::IgnoredAny>(&HostCall::Write { path, base64: BASE64_STANDARD.encode(content) }).map(drop)
    }

    fn fetch(&mut self, Request { method, host, path, headers, body }: Request) -> Result<Response, String> {
        #[derive(Deserialize)]
        struct Reply {
            status: u16,
            headers: BTreeMap<String, String>,
            #[serde(flatten)]
            data: Data,
        }
        require_transferable(body.len())?;
        let mut joined = BTreeMap::<_, String>::new();
        for (name, value) in headers {
            let so_far = joined.entry(name.to_ascii_lowercase()).or_default();
            so_far.extend([if so_far.is_empty() { "" } else { ", " }, &value]);
        }
        let body_base64 = BASE64_STANDARD.encode(body);
        let Reply { status, headers, data } =
            self.ask(&HostCall::Fetch { host, method, path, headers: joined, body_base64 })?;
        let body = data.bytes()?;
        require_transferable(body.len()).map(|()| Response { status, headers: headers.into_iter().collect(), body })
    }
}
