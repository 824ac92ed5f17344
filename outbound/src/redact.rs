//! Takes secrets out of what a service sends back: as they are, and as JSON, a URL, HTML or base64 would carry them.

use base64::prelude::*;
use memchr::memmem::Finder;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use std::cmp::Reverse;
use std::collections::BTreeSet;

const MARK: &[u8] = b"[secret]";
/// What is escaped in a part of a URL.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_A_PATH: &AsciiSet = &RESERVED.remove(b':').remove(b'/');
/// A shorter part of a secret could be an ordinary word.
const WORD_BYTES_MIN: usize = 12;

/// `secret` as it is sent in a domain's `base`.
pub(crate) fn in_a_path(secret: &str) -> String {
    percent_encode(secret.as_bytes(), IN_A_PATH).to_string()
}

pub(crate) struct Redactor {
    forms: Vec<Finder<'static>>,
    longest_bytes: usize,
}

fn forms(secret: &str) -> Vec<String> {
    let quoted = serde_json::Value::from(secret).to_string();
    let json = quoted.get(1..quoted.len() - 1).unwrap_or_default();
    let html = secret.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;");
    let url = percent_encode(secret.as_bytes(), RESERVED).to_string();
    let lower_escapes = |url: &str| {
        let lower = |part: &str| {
            part.char_indices().map(|(at, letter)| if at < 2 { letter.to_ascii_lowercase() } else { letter }).collect()
        };
        url.split('%')
            .enumerate()
            .map(|(at, part)| if at == 0 { part.into() } else { lower(part) })
            .collect::<Vec<String>>()
            .join("%")
    };
    let mut forms = vec![secret.into(), json.into(), json.replace('/', r"\/"), html, in_a_path(secret)];
    forms.extend([lower_escapes(&url), url.replace("%20", "+"), url]);
    // However its punctuation is escaped, these stay as they are.
    let words = secret.split(|letter: char| !(letter.is_ascii_alphanumeric() || "-_".contains(letter)));
    forms.extend(words.filter(|word| word.len() >= WORD_BYTES_MIN).map(str::to_owned));
    // In a longer text it may start at any of three places in a group. Only the digits that it alone decides are sought.
    for before in 0..3_usize {
        let digits = BASE64_STANDARD.encode([&vec![0; before], secret.as_bytes()].concat());
        let own = digits.get((before * 8).div_ceil(6)..(before + secret.len()) * 8 / 6).unwrap_or_default();
        forms.extend([own.to_owned(), own.replace('+', "-").replace('/', "_")]);
    }
    forms
}

impl Redactor {
    /// None of `secrets` has a line break.
    pub fn new<'a>(secrets: impl Iterator<Item = &'a str>) -> Self {
        let forms: BTreeSet<_> = secrets.flat_map(forms).filter(|form| !form.is_empty()).collect();
        let longest_bytes = forms.iter().map(String::len).max().unwrap_or(0);
        Self { forms: forms.iter().map(|form| Finder::new(form).into_owned()).collect(), longest_bytes }
    }

    pub fn is_idle(&self) -> bool {
        self.forms.is_empty()
    }

    pub fn whole(&self, bytes: Vec<u8>) -> Vec<u8> {
        self.take(&mut { bytes }, true)
    }

    /// `text`, which is JSON, with each string searched as its reader will see it, however it is escaped. `None` if a
    /// string cannot be read, or a secret lies outside one, where nothing can take its place.
    pub fn json(&self, text: Vec<u8>) -> Option<Vec<u8>> {
        if self.is_idle() {
            return Some(text);
        }
        let (mut clean, mut rest) = (Vec::with_capacity(text.len()), &text[..]);
        let holds_one = |bytes: &[u8]| self.forms.iter().any(|form| form.find(bytes).is_some());
        loop {
            let (between, from_quote) = rest.split_at(memchr::memchr(b'"', rest).unwrap_or(rest.len()));
            clean.extend_from_slice(Some(between).filter(|between| !holds_one(between))?);
            let mut strings = serde_json::Deserializer::from_slice(from_quote).into_iter::<String>();
            let Some(string) = strings.next() else { return Some(clean) };
            serde_json::to_writer(&mut clean, &String::from_utf8_lossy(&self.whole(string.ok()?.into()))).ok()?;
            rest = from_quote.split_at(strings.byte_offset()).1;
        }
    }

    /// Takes from `pending` all that can be passed on before more arrives. What stays depends on its line breaks
    /// alone, short of a whole secret, so a pause in a stream tells nothing of how a secret starts.
    pub fn take(&self, pending: &mut Vec<u8>, is_last: bool) -> Vec<u8> {
        let line_start = memchr::memrchr(b'\n', pending).map_or(0, |at| at + 1);
        let settled = match is_last {
            true => pending.len(),
            false => line_start.max(pending.len().saturating_sub(self.longest_bytes.saturating_sub(1))),
        };
        let places = |form: &Finder<'_>| {
            let found = form.find_iter(pending).take_while(|&start| start < settled);
            Vec::from_iter(found.map(|start| (start, Reverse(start + form.needle().len()))))
        };
        let mut found: Vec<_> = self.forms.iter().flat_map(places).collect();
        if found.is_empty() {
            let rest = pending.split_off(settled);
            return std::mem::replace(pending, rest);
        }
        found.sort_unstable();
        let (mut clean, mut done) = (Vec::new(), 0);
        for (start, Reverse(end)) in found {
            if let Some(between) = pending.get(done..start) {
                clean.extend_from_slice(between);
                clean.extend_from_slice(MARK);
            }
            done = done.max(end);
        }
        clean.extend_from_slice(pending.get(done..settled).unwrap_or_default());
        pending.drain(..done.max(settled));
        clean
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const SECRET: &str = "sk/live+\"4711>>> x";

    fn redactor() -> Redactor {
        Redactor::new([SECRET].into_iter())
    }

    #[test]
    fn each_usual_encoding_is_found() {
        let whole = |text: &str| String::from_utf8(redactor().whole(text.into())).unwrap();
        for form in
            [SECRET, r#"sk\/live+\"4711>>> x"#, "sk%2Flive%2B%224711%3E%3E%3E+x", "sk/live+&quot;4711&gt;&gt;&gt; x"]
        {
            assert_eq!(whole(&format!("a{form}{form}b")), "a[secret][secret]b");
        }
        for before in ["", "a", "ab"] {
            for encoded in [BASE64_STANDARD, BASE64_URL_SAFE].map(|code| code.encode(format!("{before}{SECRET}z"))) {
                assert!(whole(&encoded).contains("[secret]") && whole(&encoded).len() <= 16, "{encoded}");
            }
        }
    }

    #[test]
    fn so_are_the_form_in_a_path_and_the_long_words_of_any_other() {
        let whole = |text: &str| Redactor::new(["Ab/c+0123456789abcdef="].into_iter()).whole(text.into());
        assert_eq!([whole("Ab/c%2B0123456789abcdef%3D"), whole("Ab%2fc%2b0123456789abcdef%3d")], [MARK; 2]);
        assert_eq!(whole(r"Ab/c\u002B0123456789abcdef="), br"Ab/c\u002B[secret]=");
    }

    #[test]
    fn json_stays_json_and_no_escape_hides_a_secret_in_it() {
        let json = |secret, text: &str| Redactor::new([secret].into_iter()).json(text.into()).map(String::from_utf8);
        let text = r#"{"n\u0069ghtfall":[1e999,"a\"nightfall","\nightfall"]}"#;
        assert_eq!(json("nightfall", text), Some(Ok(r#"{"[secret]":[1e999,"a\"[secret]","\nightfall"]}"#.into())));
        assert_eq!([json("12345678", "[912345678]"), json("12345678", r#"["\ud800"]"#)], [None, None]);
    }

    #[test]
    fn a_stream_is_held_back_alike_whether_or_not_it_ends_like_a_secret() {
        let passed = |text: &str| redactor().take(&mut text.into(), false);
        assert_eq!([passed("data: 1\n\nsk/li"), passed("data: 1\n\nother")], [b"data: 1\n\n"; 2]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn it_does_not_matter_how_a_stream_is_cut(parts in prop::collection::vec("(sk/li)?[a\n]{0,40}", 1..5), size in 1..60_usize) {
            let (redactor, mut pending, mut passed) = (redactor(), Vec::new(), Vec::new());
            for chunk in parts.join(SECRET).as_bytes().chunks(size) {
                pending.extend(chunk);
                passed.extend(redactor.take(&mut pending, false));
            }
            passed.extend(redactor.take(&mut pending, true));
            prop_assert_eq!(passed, parts.join("[secret]").into_bytes());
        }
    }
}
