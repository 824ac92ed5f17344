//! Pawl's law, and what a request means under it: parse, price, scope. No I/O.
//!
//! [`draft`] turns `law.toml` into a [`Sealed`] law. [`Law`] is a sealed law made ready for look-ups.

#![forbid(unsafe_code)]

mod brief;
mod changes;
mod denial;
mod docket;
mod draft;
mod history;
mod jail;
pub mod kinds;
mod law;
mod listen;
mod outward;
mod oversight;
mod price;
mod request;
mod restraints;
mod root;
mod sealed;
mod succession;
mod tally;
pub mod template;
#[cfg(any(test, feature = "testing"))]
pub mod testing;
mod tool;
mod view;
mod warnings;
mod way;
mod worker;

pub use brief::Brief;
pub use changes::{Change, changes, changes_with_users};
pub use denial::Denial;
pub use docket::{Docket, require_current};
pub use draft::{Amendment, Host, LawError, Renewal, agent_names, draft, names_a_server};
pub use history::History;
pub use jail::{Direct, JailSettings};
pub use law::Law;
pub use listen::Listen;
pub use outward::DNS_PORT;
pub use oversight::{Asking, Brakes, LoopBrake, Operator};
pub use price::Price;
pub use request::{Action, Denied, split_batch};
pub use restraints::Restraints;
pub use root::Root;
pub use sealed::{Account, Agent, Closing, Domain, Identity, Lines, Sealed, UnreadableLaw};
pub use tally::{AgentTally, Tally};
pub use tool::Tool;
pub use view::{Folder, GATE_ADDRESS, SYSTEM_FOLDERS, SYSTEM_PATH, View};
pub use way::Way;
pub use worker::Worker;
