//! `plugin` domains: the tools of a signed WebAssembly component, which reaches the world only through other domains.

mod capability;
mod domain;
mod host_call;
mod manifest;
#[cfg(test)]
mod tests;
mod uses;

pub use capability::Capability;
pub use domain::{Pin, PluginDomain, is_result};
pub use host_call::HostCall;
pub use manifest::{API_VERSION, Manifest, PluginTool, is_id};
pub use semver::Version;
pub(crate) use uses::{inherit_closings, link};
