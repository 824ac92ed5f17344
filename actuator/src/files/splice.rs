//! The text of an `edit`: replaces bytes literally, and keeps the file's line endings.

use super::fault::{Fault, Result};
use memchr::memmem::{self, FindIter};
use memchr::{memchr, memchr_iter, memrchr};
use std::iter::Peekable;

/// A file before and after an edit. Both are held in memory.
pub(super) const EDIT_BYTES_MAX: usize = 32 << 20;
/// The matches whose lines an error names.
const LINES_NAMED_MAX: usize = 5;

const CRLF: &[u8] = b"\r\n";

pub(super) fn too_large() -> Fault {
    Fault::failed(format!("edit takes files of up to {} MiB, before and after", EDIT_BYTES_MAX >> 20))
}

/// `file` with `old` replaced by `new`, and the number of replacements.
///
/// A line break in `old` matches LF or CRLF, and one in `new` takes the ending in use at that spot. But an `old` that
/// holds a CR spells its endings out, so then both texts are taken byte for byte.
pub(super) fn splice(file: &[u8], old: &str, new: &str, all: bool) -> Result<(Vec<u8>, usize)> {
    let (old, new) = (old.as_bytes(), new.as_bytes());
    if old.contains(&b'\r') || memmem::find(file, CRLF).is_none() {
        let starts = find(file, old, all)?;
        return assemble(file, starts.map(|start| (start, start + old.len())), |out, _| out.extend(new));
    }

    let (flat, new) = (flatten(file), flatten(new));
    // What both texts share at either end is left alone, so those lines keep their endings even in a mixed file.
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old_rest, new_rest) = (between(old, head, old.len()), between(&new, head, new.len()));
    let tail = old_rest.iter().rev().zip(new_rest.iter().rev()).take_while(|(a, b)| a == b).count();
    let inserted = between(new_rest, 0, new_rest.len() - tail);

    let mut offsets = Unflatten { endings: memmem::find_iter(file, CRLF).peekable(), passed: 0 };
    let starts = find(&flat, old, all)?;
    let spans = starts.map(|start| (offsets.of(start + head), offsets.of(start + old.len() - tail)));
    let mut line_end = None;
    assemble(file, spans, |out, (start, end)| {
        // The break that ends the last line touched, or else the file's last. Many matches may share one long line.
        if line_end.is_none_or(|(valid_to, _)| valid_to < end) {
            let next = memchr(b'\n', between(file, end, file.len())).map(|index| end + index);
            line_end = Some((next.unwrap_or(file.len()), next.or_else(|| memrchr(b'\n', file))));
        }
        let mut replaced_breaks = memchr_iter(b'\n', between(file, start, end)).map(|index| start + index);
        for &byte in inserted {
            if byte == b'\n' {
                let model = replaced_breaks.next().or(line_end.and_then(|(_, model)| model));
                out.extend(model.is_some_and(|at| between(file, 0, at).ends_with(b"\r")).then_some(b'\r'));
            }
            out.push(byte);
        }
    })
}

/// Where `old` starts in `text`. Without `all` it must be one place, and overlapping places count.
fn find<'a>(text: &'a [u8], old: &'a [u8], all: bool) -> Result<FindIter<'a, 'a>> {
    let Some(first) = memmem::find(text, old) else {
        return Err(Fault::failed("`old` was not found; read the file again and copy the text, whitespace included"));
    };
    if all || memmem::find(between(text, first + 1, text.len()), old).is_none() {
        return Ok(memmem::find_iter(text, old));
    }
    let line = |start| (memchr_iter(b'\n', between(text, 0, start)).count() + 1).to_string();
    let lines: Vec<String> = memmem::find_iter(text, old).take(LINES_NAMED_MAX).map(line).collect();
    let times = memmem::find_iter(text, old).count().max(2);
    Err(Fault::failed(format!(
        "`old` matches {times} times (first at line {}); add the text around it, or set `all`",
        lines.join(", ")
    )))
}

/// `file`, with whatever `insert` adds in place of each span.
fn assemble(
    file: &[u8],
    spans: impl Iterator<Item = (usize, usize)>,
    mut insert: impl FnMut(&mut Vec<u8>, (usize, usize)),
) -> Result<(Vec<u8>, usize)> {
    let (mut out, mut copied, mut count) = (Vec::with_capacity(file.len()), 0, 0);
    for (start, end) in spans {
        out.extend(between(file, copied, start));
        insert(&mut out, (start, end));
        (copied, count) = (end, count + 1);
        if out.len() > EDIT_BYTES_MAX {
            return Err(too_large());
        }
    }
    out.extend(between(file, copied, file.len()));
    if out.len() > EDIT_BYTES_MAX { Err(too_large()) } else { Ok((out, count)) }
}

/// `bytes` with every CRLF as LF.
fn flatten(bytes: &[u8]) -> Vec<u8> {
    let (mut flat, mut copied) = (Vec::with_capacity(bytes.len()), 0);
    for ending in memmem::find_iter(bytes, CRLF) {
        flat.extend(between(bytes, copied, ending));
        copied = ending + 1;
    }
    flat.extend(between(bytes, copied, bytes.len()));
    flat
}

/// Maps rising offsets in a flattened file back to the file. That of a line break maps to its CR.
struct Unflatten<'a> {
    endings: Peekable<FindIter<'a, 'static>>,
    passed: usize,
}

impl Unflatten<'_> {
    fn of(&mut self, flat: usize) -> usize {
        while self.endings.next_if(|&ending| ending - self.passed < flat).is_some() {
            self.passed += 1;
        }
        flat + self.passed
    }
}

fn between(bytes: &[u8], start: usize, end: usize) -> &[u8] {
    bytes.get(start..end).unwrap_or_default()
}
