//! Who is at the other end of a request.

use crate::request::Caller;
use hyper::HeaderMap;
use hyper::header::AUTHORIZATION;
use pawl_abi::Reason;
use pawl_law::{Denial, Identity, Law};

/// The agent with the request's token or, if there is no `Authorization` header at all, the one with the peer's user.
pub(crate) fn identify<'a>(law: &'a Law, uid: u32, headers: &HeaderMap) -> Caller<'a> {
    let nobody = |reason| Denial::new(reason, format_args!("uid {uid}"));
    let mut values = headers.get_all(AUTHORIZATION).iter();
    let Some(value) = values.next() else {
        return law.identify(Identity::Uid(uid)).ok_or_else(|| nobody(Reason::UnknownAgent));
    };
    let token = value.to_str().ok().and_then(|value| value.split_once(' '));
    let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer") && values.next().is_none());
    token
        .and_then(|(_, token)| law.identify(Identity::of_token(token.trim().as_bytes())))
        .ok_or_else(|| nobody(Reason::BadToken))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_token_never_falls_back_to_the_user() {
        let law = pawl_law::testing::law("[agent.by-user]\nuid = 5\ncapacity = 1\n[agent.secret]\ncapacity = 1");
        let cases: [(u32, &[&str], _); 9] = [
            (5, &[], Ok(0)),
            (6, &[], Err(Reason::UnknownAgent)),
            (5, &["Bearer secret"], Ok(1)),
            (6, &["bearer  secret"], Ok(1)),
            (5, &["Bearer wrong"], Err(Reason::BadToken)),
            (5, &["Bearer"], Err(Reason::BadToken)),
            (5, &[""], Err(Reason::BadToken)),
            (5, &["Basic secret"], Err(Reason::BadToken)),
            (5, &["Bearer secret", "Bearer secret"], Err(Reason::BadToken)),
        ];
        for (uid, values, expected) in cases {
            let headers = values.iter().map(|value| (AUTHORIZATION, value.parse().unwrap())).collect();
            assert_eq!(
                identify(&law, uid, &headers).map(|agent| agent.number).map_err(|why| why.reason),
                expected,
                "{values:?}"
            );
        }
    }
}
