//! `files` domains: what a request means, and whether its text stays within the domain.
//!
//! Nothing here touches a disk. What a path turns out to name is the actuator's to judge, by the same [`Rules`].

mod args;
mod cursor;
mod defaults;
mod domain;
mod interpret;
mod layer;
mod op;
mod path;
mod pattern;
mod rules;
#[cfg(test)]
mod tests;
mod tools;

pub use cursor::Cursor;
pub(crate) use defaults::TOOL_CREDENTIALS;
pub use defaults::{DEFAULT_HIDE, DEFAULT_PROTECT};
pub use domain::FilesDomain;
pub(crate) use domain::{own_patterns, pattern_changes};
pub use interpret::{Scope, interpret};
pub use layer::{Anchor, Layer};
pub use op::{MATCHES_DEFAULT, MATCHES_MAX, Op, Query, Span};
pub(crate) use path::beneath;
pub use path::{PATH_BYTES_MAX, PATH_DEPTH_MAX};
pub use pattern::{FileGlob, PATTERN_BYTES_MAX};
pub use rules::{Cover, Rules, SCRATCH_PREFIX, fold_case};
pub use tools::tools;
