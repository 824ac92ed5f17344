//! Who may have what. No I/O.
//!
//! The token travels only in `Authorization`. A cookie would go to every port of this machine, and a URL into logs.

use super::Tokens;
use crate::loopback::{bearer, is_local};
use hyper::Method;
use hyper::http::request::Parts;

/// Why a request is turned away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Barred {
    /// It names another machine, as after DNS rebinding, or another site's page sent it.
    Foreign,
    NotReading,
    NoToken,
}

/// Admits a request for the page's own files, which hold no data.
pub(super) fn to_page(request: &Parts) -> Result<(), Barred> {
    if !is_local(&request.headers) {
        return Err(Barred::Foreign);
    }
    matches!(request.method, Method::GET | Method::HEAD).then_some(()).ok_or(Barred::NotReading)
}

/// Admits a request for anything else.
pub(super) fn to_data(request: &Parts, tokens: &Tokens) -> Result<(), Barred> {
    to_page(request)?;
    if request.headers.get_all("sec-fetch-site").iter().any(|site| site != "same-origin" && site != "none") {
        return Err(Barred::Foreign);
    }
    bearer(&request.headers).filter(|token| tokens.accept(token)).map(drop).ok_or(Barred::NoToken)
}
