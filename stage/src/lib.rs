//! What Pawl's processes share: the home, links, the durable journal, confinement and the jail.

pub mod async_link;
pub mod channel;
pub mod confine;
pub mod disk;
mod fault;
mod home;
mod inbox;
pub mod jail;
pub mod journal;
pub mod link;
mod litter;
mod paths;
pub mod pieces;
mod process;
mod reporting;
mod scheduling;
pub mod socket;
mod stream;
pub mod system;
pub mod tunnel;

pub use fault::{Fault, OrFault};
pub use home::{Home, OUTBOUND, PLUGINS, Socket, Stage};
pub use inbox::Inbox;
pub use litter::drop_elsewhere;
pub use paths::resolved;
pub use process::{Setting, now_us, raise_descriptor_limit, reuse_large_blocks, run, run_process};
pub use reporting::{announce_ready, start_logging};
pub use scheduling::share_a_core;
pub use stream::Stream;
