//! The commands by which operators rule: `approve`, `pause`, `resume`, `check-in` and `revoke`.

pub mod key;
