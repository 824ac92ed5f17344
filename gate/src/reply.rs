//! All that an agent can hear. Nothing here has room for a reason (R-1).

use crate::request::Submission;
use bytes::Bytes;
use uuid::Uuid;

/// The one refusal.
pub(crate) const IMPOSSIBLE: &str = r#"{"status":"IMPOSSIBLE"}"#;

/// A frame was emitted, or none was (R-2).
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reply {
    Authorized { effect_id: [u8; 16], result: Bytes },
    Impossible,
}

impl Reply {
    pub(crate) fn result_bytes(&self) -> usize {
        if let Self::Authorized { result, .. } = self { result.len() } else { 0 }
    }
}

/// An HTTP request whose requests all have their replies.
pub struct Answer(pub(crate) Submission);

impl Answer {
    /// What [`Answer::body`] copies or frees.
    pub(crate) fn bytes(&self) -> usize {
        self.0.result_bytes() + self.0.requests.iter().map(|request| request.bytes.len()).sum::<usize>()
    }

    /// What the agent hears.
    pub fn body(self) -> Vec<u8> {
        body(self.0.replies(), self.0.is_batch)
    }
}

/// The body for `replies`: an array if `is_batch`, else the one reply.
fn body<'a>(replies: impl Iterator<Item = &'a Reply> + Clone, is_batch: bool) -> Vec<u8> {
    let mut body = Vec::with_capacity(replies.clone().map(|reply| reply.result_bytes() + 96).sum::<usize>() + 2);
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
                body.extend_from_slice(result);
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
        let replies = [Reply::Impossible, Reply::Authorized { effect_id: [0xab; 16], result: "{}".into() }];
        assert_eq!(body(replies[..1].iter(), false), IMPOSSIBLE.as_bytes());
        assert_eq!(body(replies[..0].iter(), true), b"[]");
        assert_eq!(
            String::from_utf8(body(replies.iter(), true)).unwrap(),
            r#"[{"status":"IMPOSSIBLE"},{"status":"AUTHORIZED","effect_id":"abababab-abab-abab-abab-abababababab","result":{}}]"#
        );
    }
}
