//! `mcp` domains: chosen tools of another MCP server, which runs in a jail or is reached over HTTP.

mod domain;
mod interpret;
mod pin;
mod reaches;
mod remote;
#[cfg(test)]
mod tests;

pub use domain::{McpDomain, McpTool, Server};
pub use interpret::ToolCall;
pub use pin::{Offer, Pin};
pub use reaches::SERVER_HEADER;
pub(crate) use reaches::check_reaches;
pub use remote::Remote;
