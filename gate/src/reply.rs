//! All that an agent can hear. Nothing here has room for a reason (R-1).

use std::ops::Range;
use uuid::Uuid;

/// The one refusal.
pub(crate) const IMPOSSIBLE: &str = r#"{"status":"IMPOSSIBLE"}"#;

/// A frame was emitted, or none was (R-2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    /// With the place of its result among the results of its HTTP request.
    Authorized {
        effect_id: [u8; 16],
        result: Range<usize>,
    },
    Impossible,
}

/// The body for `replies`: an array if `is_batch`, else the one reply.
pub(crate) fn body<'a>(replies: impl ExactSizeIterator<Item = &'a Reply>, results: &[u8], is_batch: bool) -> Vec<u8> {
    let mut body = Vec::with_capacity(results.len() + 96 * replies.len() + 2);
    body.extend(is_batch.then_some(b'['));
    for (position, reply) in replies.enumerate() {
        body.extend((position > 0).then_some(b','));
        match reply {
            Reply::Impossible => body.extend_from_slice(IMPOSSIBLE.as_bytes()),
            Reply::Authorized { effect_id, result } => {
                body.extend_from_slice(br#"{"status":"AUTHORIZED","effect_id":""#);
                body.extend_from_slice(
                    Uuid::from_bytes(*effect_id).hyphenated().encode_lower(&mut Uuid::encode_buffer()).as_bytes(),
                );
                body.extend_from_slice(br#"","result":"#);
                body.extend_from_slice(results.get(result.clone()).unwrap_or(b"null"));
                body.push(b'}');
            }
        }
    }
    body.extend(is_batch.then_some(b']'));
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_have_the_published_form() {
        let replies = [Reply::Impossible, Reply::Authorized { effect_id: [0xab; 16], result: 1..3 }];
        assert_eq!(body(replies[..1].iter(), b"", false), IMPOSSIBLE.as_bytes());
        assert_eq!(body(replies[..0].iter(), b"", true), b"[]");
        assert_eq!(
            String::from_utf8(body(replies.iter(), b"x{}x", true)).unwrap(),
            r#"[{"status":"IMPOSSIBLE"},{"status":"AUTHORIZED","effect_id":"abababab-abab-abab-abab-abababababab","result":{}}]"#
        );
    }
}
