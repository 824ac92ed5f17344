//! Pawl's law, and what a request means under it.

mod denial;
pub mod kinds;
mod root;
mod tool;

pub use denial::Denial;
pub use root::Root;
pub use tool::Tool;
