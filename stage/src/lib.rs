//! What Pawl's processes share: the home, links, the durable journal and confinement.

pub mod async_link;
pub mod confine;
pub mod disk;
mod fault;
mod home;
mod inbox;
pub mod journal;
pub mod link;
mod process;
pub mod socket;
mod stream;

pub use fault::{Fault, OrFault};
pub use home::{Home, Socket, Stage};
pub use inbox::Inbox;
pub use process::{Setting, announce_ready, now_us, raise_descriptor_limit, run, share_a_core};
pub use stream::Stream;
