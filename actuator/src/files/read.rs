//! `read`: one page of a file.

use super::fault::Result;
use super::guard::Guard;
use super::page::{FRAMING_BYTES, fit_text};
use super::resolve::LastLink;
use crate::effect::Performed;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use nix::errno::Errno;
use nix::unistd::{Whence, lseek};
use pawl_law::kinds::files::Span;
use serde::Serialize;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::path::Path;

/// One page of a read that gives no `length`.
pub(super) const PAGE_BYTES: usize = 2 << 20;
/// One read from the disk while lines are counted.
const CHUNK_BYTES: usize = 64 << 10;

/// `size` follows the data, where `pawl mcp` looks for it.
#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    data: Data<'a>,
    size: u64,
    offset: u64,
    truncated: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<Next>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Data<'a> {
    Content(&'a str),
    Base64(String),
}

/// The arguments that, laid over the request's own, ask for the rest.
#[derive(Serialize)]
struct Next {
    offset: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    length: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_line: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line_count: Option<u64>,
}

pub(super) fn read(guard: &Guard<'_>, path: &Path, span: Span, room_bytes: usize) -> Result<Performed> {
    let (mut file, metadata) = guard.open_file(&guard.visible(path, LastLink::Follow)?)?;
    let size = metadata.len();
    let room_bytes = room_bytes.saturating_sub(FRAMING_BYTES);
    let page_bytes = if span.length.is_some() { room_bytes } else { room_bytes.min(PAGE_BYTES) };
    // One byte past the page shows whether more follows.
    let reach = page_bytes as u64 + 1;

    let offset = skip_lines(guard, &file, span.offset.min(size), span.skip_lines, size)?;
    let mut length = span.length.unwrap_or(reach).min(reach);
    if let Some(lines) = span.line_count {
        length = skip_lines(guard, &file, offset, lines, size.min(offset + length))? - offset;
    }
    let mut asked = Vec::with_capacity(usize::try_from(length.min(size - offset)).unwrap_or_default());
    file.seek(SeekFrom::Start(offset))?;
    file.take(length).read_to_end(&mut asked)?;

    let (data, sent) = encode(&asked, page_bytes, room_bytes);
    let next = (sent.len() < asked.len()).then(|| Next {
        offset: offset + sent.len() as u64,
        length: span.length.map(|length| length - sent.len() as u64),
        start_line: (span.skip_lines > 0).then_some(1),
        line_count: span.line_count.map(|lines| lines.saturating_sub(count_lines(sent))),
    });
    Ok(Performed::done(&Body { data, size, offset, truncated: next.is_some(), next }))
}

/// As much of `asked` as fits both the page and, once encoded, the room. Also the bytes that this stands for.
fn encode(asked: &[u8], page_bytes: usize, room_bytes: usize) -> (Data<'_>, &[u8]) {
    let page = asked.get(..page_bytes).unwrap_or(asked);
    let text = str::from_utf8(page).or_else(|error| match page.get(..error.valid_up_to()) {
        // Only the page's own end split a character.
        Some(whole) if error.error_len().is_none() && page.len() < asked.len() => str::from_utf8(whole),
        _ => Err(error),
    });
    if let Ok(text) = text {
        let text = fit_text(text, room_bytes);
        return (Data::Content(text), text.as_bytes());
    }
    let page = page.get(..room_bytes / 4 * 3).unwrap_or(page);
    (Data::Base64(STANDARD.encode(page)), page)
}

/// The offset just past the `lines`th line break from `offset`, or `end` if that comes first.
fn skip_lines(guard: &Guard<'_>, file: &File, mut offset: u64, mut lines: u64, end: u64) -> Result<u64> {
    let mut buffer = Vec::new();
    while lines > 0 && offset < end {
        guard.check_deadline()?;
        buffer.resize(CHUNK_BYTES, 0);
        let read_bytes = file.read_at(&mut buffer, offset)?;
        buffer.truncate(read_bytes);
        let breaks = count_lines(&buffer);
        if breaks >= lines {
            let last = memchr::memchr_iter(b'\n', &buffer).zip(1..=lines).last();
            return Ok(end.min(offset + last.map_or(0, |(index, _)| index as u64 + 1)));
        }
        lines -= breaks;
        offset += read_bytes as u64;
        if breaks == 0 {
            offset = if read_bytes == 0 { end } else { skip_hole(file, offset, end) };
        }
    }
    Ok(offset.min(end))
}

/// A hole in a sparse file holds no line break, however large it is.
fn skip_hole(file: &File, offset: u64, end: u64) -> u64 {
    match lseek(file, offset.cast_signed(), Whence::SeekData) {
        Ok(data) => offset.max(data.cast_unsigned()),
        Err(Errno::ENXIO) => end,
        Err(_) => offset,
    }
}

fn count_lines(bytes: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', bytes).count() as u64
}
