//! Why a request has no reply, and how far it got.

use crate::resolve::NotPublic;
use std::error::Error;

pub(crate) struct Failure {
    /// For the operator alone. It may hold a secret.
    pub cause: String,
    pub extent: Extent,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The address rules have stopped it.
    NotPublic,
    Unsent,
    /// It may have arrived.
    Unknown,
}

impl Failure {
    pub fn of(error: &(dyn Error + 'static), is_unsent: bool) -> Self {
        let causes = || std::iter::successors(Some(error), |&error| error.source());
        let extent = match is_unsent {
            _ if causes().any(<dyn Error>::is::<NotPublic>) => Extent::NotPublic,
            true => Extent::Unsent,
            false => Extent::Unknown,
        };
        Self { cause: causes().last().map(ToString::to_string).unwrap_or_default(), extent }
    }

    pub fn unsent(cause: &str) -> Self {
        Self { cause: cause.into(), extent: Extent::Unsent }
    }

    /// The request has been sent, and its reply is of no use.
    pub fn unusable(cause: impl ToString) -> Self {
        Self { cause: cause.to_string(), extent: Extent::Unknown }
    }
}
