//! A URL's path in one normal form, which is what the law compares and what is sent.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode, percent_encode};

/// A path and its query together.
pub(super) const TARGET_BYTES_MAX: usize = 8 << 10;
/// What stands for itself in a path besides letters and digits (RFC 3986, section 3.3).
const PLAIN: &[u8] = b"-._~!$&'()*+,;=:@/";
/// What means the same whether it is escaped or not (section 2.3).
const UNRESERVED: &[u8] = b"-._~";
/// What is escaped in a query.
#[rustfmt::skip]
const QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'!').remove(b'$').remove(b'&').remove(b'\'')
    .remove(b'(').remove(b')').remove(b'*').remove(b'+').remove(b',').remove(b';').remove(b'=').remove(b':')
    .remove(b'@').remove(b'/').remove(b'?').remove(b'%');
/// How often a chain of proxies and servers is taken to decode a path.
const DECODINGS_MAX: usize = 3;

/// `path` with its escapes made uniform and no empty or dot segment. `None` if servers could disagree on where it leads.
pub(super) fn normal(path: &str) -> Option<String> {
    let (mut escaped, mut bytes) = (String::new(), path.strip_prefix('/')?.as_bytes());
    while let Some((&first, rest)) = bytes.split_first() {
        let (byte, rest, plain) = match first {
            b'%' => {
                let (digits, rest) = rest.split_first_chunk::<2>()?;
                (*hex::decode(digits).ok()?.first()?, rest, UNRESERVED)
            }
            b'#' | b'?' => return None,
            _ => (first, rest, PLAIN),
        };
        match byte.is_ascii_alphanumeric() || plain.contains(&byte) {
            true => escaped.push(byte.into()),
            false => escaped.push_str(percent_encoding::percent_encode_byte(byte)),
        }
        bytes = rest;
    }
    let mut segments = Vec::new();
    for segment in escaped.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()?),
            _ => segments.push(segment),
        }
    }
    segments.extend(matches!(escaped.rsplit('/').next(), Some("" | "." | "..")).then_some(""));
    let normal = format!("/{}", segments.join("/"));
    // Some servers drop what follows a semicolon, or spaces, before they look for dots.
    let is_dots = |segment: &[u8]| {
        matches!(segment.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii(), b"." | b"..")
    };
    let decoded = decoded(&normal)?;
    (!decoded.iter().any(u8::is_ascii_control) && !decoded.split(is_slash).any(is_dots)).then_some(normal)
}

/// `query` with what a URL cannot hold escaped.
pub(super) fn query(query: &str) -> String {
    percent_encode(query.as_bytes(), QUERY).collect()
}

/// Whether `target`, a path with any query, can be sent as it is.
pub(crate) fn is_escaped(target: &str) -> bool {
    target.len() <= TARGET_BYTES_MAX && query(target) == target
}

fn is_slash(byte: &u8) -> bool {
    matches!(byte, b'/' | b'\\')
}

/// With no escape left, or `None` if they nest too deep.
fn decoded(path: &str) -> Option<Vec<u8>> {
    let once = |bytes: &[u8]| percent_decode(bytes).collect::<Vec<_>>();
    let decoded = (0..DECODINGS_MAX).fold(path.as_bytes().to_vec(), |bytes, _| once(&bytes));
    (once(&decoded) == decoded).then_some(decoded)
}

/// Whether `pattern` is in normal form, with each `*` a whole segment and `**` only as the last.
pub(super) fn is_pattern(pattern: &str) -> bool {
    let head = pattern.strip_suffix("/**").unwrap_or(pattern);
    normal(pattern).as_deref() == Some(pattern)
        && head.split('/').all(|segment| segment == "*" || !segment.contains('*'))
}

/// Whether the normal `path` fits `pattern`, both for a server that splits it before decoding and for one that does after.
pub(super) fn fits(pattern: &str, path: &str) -> bool {
    let fit = |pattern: &[u8], path: &[u8]| {
        let mut segments = path.split(is_slash);
        for wanted in pattern.split(is_slash) {
            match (wanted, segments.next()) {
                (b"**", _) => return true,
                (b"*", Some([first, ..])) if *first != b';' => {}
                (wanted, Some(segment)) if wanted == segment => {}
                _ => return false,
            }
        }
        segments.next().is_none()
    };
    fit(pattern.as_bytes(), path.as_bytes())
        && decoded(pattern).zip(decoded(path)).is_some_and(|(pattern, path)| fit(&pattern, &path))
}
