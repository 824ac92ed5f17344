//! `command` domains: a fixed `argv` with typed slots, run in a jail and never by a shell.

mod domain;
mod interpret;
mod interpreters;
mod program;
mod slot;
#[cfg(test)]
mod tests;
mod tool;

pub use domain::CommandDomain;
pub use interpret::Invocation;
pub(crate) use program::{check_programs, new_shells};
pub use slot::{Slot, SlotType};
pub(crate) use tool::slot_schema;

/// The `op` of every command. A request may leave it out.
const OP: &str = "run";
/// The argument that holds the standard input, where the law allows one.
const STDIN: &str = "stdin";
