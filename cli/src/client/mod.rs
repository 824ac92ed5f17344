//! An ordinary client of the gate: what `pawl call` and `pawl mcp` share.

mod access;
mod catalogue;
mod endpoint;
mod gate;
mod tls;

pub use access::{Access, GateSocket};
pub use catalogue::{Catalogue, Object, Tool};
pub use endpoint::{Endpoint, RESTART_WAIT};
pub use gate::{Failure, Gate, Message};
