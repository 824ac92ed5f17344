//! Why a stage stops, and whether starting it again could help.

use std::fmt::Display;

/// The end of a stage's run.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    /// A fault of law, state or machine. It needs the operator, and the message names the fix.
    #[error("{0}")]
    Lasting(String),
    /// Something that a restart may cure, such as a peer that broke the protocol.
    #[error("{0}")]
    Passing(String),
    /// Another stage has gone, and will have said why.
    #[error("a link to another stage broke")]
    LinkBroken,
}

impl Fault {
    /// The exit status of a [`Fault::Lasting`], `EX_CONFIG`. Nothing restarts after it.
    pub const LASTING_STATUS: u8 = 78;
    /// The exit status of a [`Fault::LinkBroken`], `EX_TEMPFAIL`.
    pub const LINK_BROKEN_STATUS: u8 = 75;

    /// A peer sent what no honest stage sends.
    pub fn protocol(what: impl Display) -> Self {
        Self::Passing(format!("a peer broke the protocol: {what}"))
    }

    /// The process's exit status.
    pub fn status(&self) -> u8 {
        match self {
            Self::Lasting(_) => Self::LASTING_STATUS,
            Self::Passing(_) => 1,
            Self::LinkBroken => Self::LINK_BROKEN_STATUS,
        }
    }
}

/// Turns an error into a [`Fault`], with what was being done.
pub trait OrFault<T> {
    /// As a [`Fault::Lasting`].
    fn or_lasting(self, context: impl Display) -> Result<T, Fault>;
    /// As a [`Fault::Passing`].
    fn or_passing(self, context: impl Display) -> Result<T, Fault>;
}

impl<T, E: Display> OrFault<T> for Result<T, E> {
    fn or_lasting(self, context: impl Display) -> Result<T, Fault> {
        self.map_err(|error| Fault::Lasting(format!("{context}: {error}")))
    }

    fn or_passing(self, context: impl Display) -> Result<T, Fault> {
        self.map_err(|error| Fault::Passing(format!("{context}: {error}")))
    }
}
