//! Performs the operations of `files` domains.
//!
//! Three things keep an operation in scope. `resolve` turns its path into one with no link in it. `guard` judges that
//! path by the rules. `workspace` then opens it in a way that fails if any link has appeared since. So the name that
//! was judged is the name that is used, and `turns` keeps the agent's own changes from renaming it meanwhile.

mod aliases;
mod change;
mod cores;
mod describe;
mod fault;
mod folder;
mod guard;
mod index;
mod locks;
mod overlay;
mod page;
mod parents;
mod read;
mod replace;
mod resolve;
mod scan;
mod search;
mod splice;
mod survey;
mod syscalls;
#[cfg(test)]
mod tests;
mod tree;
mod turns;
mod workspace;

pub use index::{Index, Sight};
pub use locks::use_locks;
pub use overlay::Overlay;
pub use syscalls::SYSCALLS;
pub use workspace::Workspace;

use crate::effect::{Allowance, Performed};
use guard::Guard;
use pawl_law::kinds::files::{Op, Rules};

/// Performs `op` beneath `workspace`. It blocks, and may be called from many threads at once.
pub fn perform(workspace: &Workspace, rules: &Rules, op: &Op, allowance: Allowance) -> Performed {
    perform_under(&Guard { workspace, rules, deadline: allowance.deadline, within: None }, op, allowance.room_bytes)
}

fn perform_under(guard: &Guard<'_>, op: &Op, room_bytes: usize) -> Performed {
    let outcome = guard.check_deadline().and_then(|()| match op {
        Op::Read { path, span } => read::read(guard, path, *span, room_bytes),
        Op::List { path, after } => describe::list(guard, path, after.as_ref(), room_bytes),
        Op::Search { path, query } => search::search(guard, path, query, room_bytes),
        Op::Stat { path } => describe::stat(guard, path, room_bytes),
        Op::Write { path, bytes } => change::write(guard, path, bytes),
        Op::Edit { path, old, new, all } => change::edit(guard, path, old, new, *all),
        Op::Mkdir { path } => tree::mkdir(guard, path),
        Op::Move { from, to, folder_only } => tree::rename(guard, from, to, *folder_only),
        Op::Delete { path, recursive } => tree::delete(guard, path, *recursive),
        Op::Within { paths, op } => Ok(perform_under(&Guard { within: Some(paths), ..*guard }, op, room_bytes)),
    });
    outcome.unwrap_or_else(Performed::from)
}
