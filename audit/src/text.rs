//! Showing text that an agent chose, so that it stays text on a terminal.

use serde::Serialize;
use std::fmt::{self, Display, Write as _};
use std::io::{self, Write};

/// Whether `c` could move the cursor, reorder a line or hide in one, as all that Unicode calls default ignorable can.
fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(
            c,
            '\u{ad}' | '\u{34f}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'..='\u{180f}'
        )
        || matches!(c, '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}')
        || matches!(c, '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// Splits `text` into plain runs, each with the deceptive character that ends it.
fn runs(text: &str) -> impl Iterator<Item = (&str, Option<char>)> {
    text.split_inclusive(is_deceptive).map(|run| match run.strip_suffix(is_deceptive) {
        Some(plain) => (plain, run.chars().next_back()),
        None => (run, None),
    })
}

/// Displays its content with control characters, bidirectional marks and invisible characters escaped.
pub struct Escaped<T>(pub T);

impl<T: Display> Display for Escaped<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Escaping<'a, 'b>(&'a mut fmt::Formatter<'b>);

        impl fmt::Write for Escaping<'_, '_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                runs(text).try_for_each(|(plain, deceptive)| {
                    self.0.write_str(plain)?;
                    deceptive.map_or(Ok(()), |c| c.escape_default().fmt(self.0))
                })
            }
        }

        write!(Escaping(f), "{}", self.0)
    }
}

/// Writes `value` as one line of JSON. What [`Escaped`] escapes is escaped here too, and parses back unchanged.
pub fn write_json_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    struct Escaping;

    impl serde_json::ser::Formatter for Escaping {
        fn write_string_fragment<W: Write + ?Sized>(&mut self, out: &mut W, text: &str) -> io::Result<()> {
            for (plain, deceptive) in runs(text) {
                out.write_all(plain.as_bytes())?;
                if let Some(c) = deceptive {
                    c.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(out, "\\u{unit:04x}"))?;
                }
            }
            Ok(())
        }
    }

    value.serialize(&mut serde_json::Serializer::with_formatter(&mut *out, Escaping))?;
    writeln!(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SLY: &str = "é\x1b[2J\r\n\x7f\u{9b}\u{202e}\u{2066}\u{e0041}z";

    #[test]
    fn text_keeps_its_letters_and_loses_its_controls() {
        assert_eq!(Escaped(SLY).to_string(), r"é\u{1b}[2J\r\n\u{7f}\u{9b}\u{202e}\u{2066}\u{e0041}z");
    }

    #[test]
    fn every_default_ignorable_character_is_escaped() {
        use regex_syntax::hir::{Class, HirKind};
        let all = regex_syntax::parse(r"\p{Default_Ignorable_Code_Point}").unwrap().into_kind();
        let HirKind::Class(Class::Unicode(all)) = all else { panic!("{all:?}") };
        assert!(all.iter().flat_map(|range| range.start()..=range.end()).all(is_deceptive));
    }

    #[test]
    fn json_escapes_the_same_and_loses_nothing() {
        let mut line = Vec::new();
        write_json_line(&mut line, &SLY).unwrap();
        assert!(!str::from_utf8(&line).unwrap().trim_end().contains(is_deceptive));
        assert_eq!(serde_json::from_slice::<String>(&line).unwrap(), SLY);
    }
}
