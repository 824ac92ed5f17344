//! Finds the matching lines of files.

use super::walk::{Level, Run};
use crate::files::fault::{Fault, Result};
use crate::files::guard::Guard;
use crate::files::workspace::{self, READING};
use grep_matcher::Matcher;
use grep_regex::{ErrorKind, RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, Sink, SinkMatch};
use pawl_law::kinds::files::Query;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

/// A compiled pattern, and the states that each thread keeps for it.
const AUTOMATON_BYTES_MAX: usize = 4 << 20;
/// The longest line that can be searched. A file is skipped from a longer one on.
const LINE_BYTES_MAX: usize = 4 << 20;
/// One read from a file. The deadline is checked before each.
const READ_BYTES_MAX: usize = 64 << 10;
/// The part of a line that a match shows.
const TEXT_BYTES_MAX: usize = 512;
/// How much of that part comes before the match.
const LEAD_BYTES: usize = 128;

pub(super) struct Pattern(RegexMatcher);

impl Pattern {
    pub fn compile(query: &Query) -> Result<Self> {
        let built = RegexMatcherBuilder::new()
            .case_insensitive(query.ignore_case)
            .multi_line(true)
            // `$` also matches before a CRLF, while lines are still split at LF.
            .crlf(true)
            .line_terminator(Some(b'\n'))
            .size_limit(AUTOMATON_BYTES_MAX)
            .dfa_size_limit(AUTOMATON_BYTES_MAX)
            .build(&query.pattern);
        built.map(Self).map_err(|error| match error.kind() {
            ErrorKind::NotAllowed(_) => Fault::failed("`pattern` is matched within one line, so it cannot hold \\n"),
            // The lines before the last repeat the pattern.
            _ => Fault::failed(error.to_string().lines().last().unwrap_or_default()).prefixed("bad `pattern`"),
        })
    }
}

pub(super) struct Hit {
    pub path: Arc<Path>,
    pub line: u64,
    pub text: String,
    pub cut: bool,
}

pub(super) struct Findings {
    pub hits: Vec<Hit>,
    /// Files and folders that could not be read to their end.
    pub skipped: usize,
}

/// One thread's buffers.
pub(super) struct Scanner<'a> {
    guard: &'a Guard<'a>,
    query: &'a Query,
    matcher: RegexMatcher,
    searcher: Searcher,
}

impl<'a> Scanner<'a> {
    pub fn new(guard: &'a Guard<'a>, query: &'a Query, pattern: &Pattern) -> Self {
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(LINE_BYTES_MAX))
            .line_number(true)
            .build();
        Self { guard, query, matcher: pattern.0.clone(), searcher }
    }

    /// Stops one hit past the query's limit, which is enough to tell that the page is not the last.
    pub fn scan(&mut self, run: &Run) -> Result<Findings> {
        let mut findings = Findings { hits: Vec::new(), skipped: run.skipped };
        for path in &run.files {
            if findings.hits.len() > self.query.limit {
                break;
            }
            if self.scan_file(&run.level, path, &mut findings.hits).is_err() {
                self.guard.check_deadline()?;
                findings.skipped += 1;
            }
        }
        Ok(findings)
    }

    fn scan_file(&mut self, level: &Level, path: &Path, hits: &mut Vec<Hit>) -> Result<()> {
        let file = workspace::open(&level.folder, workspace::split(path)?.1, READING)?;
        let metadata = file.metadata()?;
        if !metadata.is_file() || level.aliases.cover_file(&metadata) {
            return Ok(());
        }
        let after = self.query.after.as_ref().filter(|after| after.path == path);
        let sink = Collector {
            matcher: &self.matcher,
            path,
            after_line: after.map_or(0, |after| after.line),
            limit: self.query.limit,
            earlier_hits: hits.len(),
            hits,
        };
        let source = Source { guard: self.guard, file, left_bytes: metadata.len() };
        Ok(self.searcher.search_reader(&self.matcher, source, sink)?)
    }
}

/// A file, up to the size that it had when opened and until the deadline.
struct Source<'a> {
    guard: &'a Guard<'a>,
    file: File,
    left_bytes: u64,
}

impl Read for Source<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.left_bytes == 0 {
            return Ok(0);
        }
        self.guard.check_deadline().map_err(|_| io::ErrorKind::TimedOut)?;
        let read_bytes = (&self.file).take(self.left_bytes.min(READ_BYTES_MAX as u64)).read(buffer)?;
        self.left_bytes -= read_bytes as u64;
        Ok(read_bytes)
    }
}

struct Collector<'a> {
    matcher: &'a RegexMatcher,
    path: &'a Path,
    after_line: u64,
    limit: usize,
    /// Those of other files.
    earlier_hits: usize,
    hits: &'a mut Vec<Hit>,
}

impl Sink for Collector<'_> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> io::Result<bool> {
        let line = found.line_number().unwrap_or_default();
        if line > self.after_line {
            let same_file = self.hits.last().filter(|_| self.hits.len() > self.earlier_hits);
            let path = same_file.map_or_else(|| self.path.into(), |hit| Arc::clone(&hit.path));
            let (text, cut) = excerpt(self.matcher, found.bytes());
            self.hits.push(Hit { path, line, text, cut });
        }
        Ok(self.hits.len() <= self.limit)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
        self.hits.truncate(self.earlier_hits);
        Ok(false)
    }
}

/// `line` without its ending or, if it is long, the part around its first match, cut between characters.
fn excerpt(matcher: &RegexMatcher, line: &[u8]) -> (String, bool) {
    let line = line.strip_suffix(b"\r\n").or_else(|| line.strip_suffix(b"\n")).unwrap_or(line);
    if line.len() <= TEXT_BYTES_MAX {
        return (String::from_utf8_lossy(line).into_owned(), false);
    }
    let is_boundary = |&index: &usize| line.get(index).is_none_or(|byte| byte & 0xc0 != 0x80);
    let boundary = |index: usize| (0..=index).rev().take(char::MAX_LEN_UTF8).find(is_boundary).unwrap_or(index);
    let first = matcher.find(line).ok().flatten().map_or(0, |found| found.start());
    let start = boundary(first.saturating_sub(LEAD_BYTES));
    let end = boundary(line.len().min(start + TEXT_BYTES_MAX));
    (String::from_utf8_lossy(line.get(start..end).unwrap_or_default()).into_owned(), true)
}
