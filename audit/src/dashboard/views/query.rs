//! What a request asks of a view. No I/O.

use super::Trouble;
use std::collections::HashMap;

/// Each word is a pass over the rows, so any more are ignored.
const WORDS_MAX: usize = 8;

pub struct Query(HashMap<String, String>);

impl Query {
    pub fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().collect())
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn required(&self, name: &str) -> Result<&str, Trouble> {
        self.text(name).ok_or_else(|| Trouble::BadQuery(format!("`{name}` is missing")))
    }

    pub fn number(&self, name: &str) -> Result<Option<u64>, Trouble> {
        let parsed = self.text(name).map(str::parse).transpose();
        parsed.map_err(|_| Trouble::BadQuery(format!("`{name}` must be a whole number")))
    }

    pub fn search(&self) -> Search {
        let words = self.text("q").unwrap_or_default().split_whitespace();
        Search { words: words.take(WORDS_MAX).map(str::to_ascii_lowercase).collect() }
    }
}

/// Words that must all occur. ASCII letters match in either case, as in SQLite.
pub struct Search {
    pub words: Vec<String>,
}

impl Search {
    pub fn is_in(&self, texts: &[&str]) -> bool {
        self.words.is_empty() || {
            let text = texts.join("\n").to_ascii_lowercase();
            self.words.iter().all(|word| text.contains(word))
        }
    }
}
