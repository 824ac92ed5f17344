//! Typed reading of TOML tables, in which every error knows its line.

use crate::Lines;
use std::ops::RangeInclusive;
use std::time::Duration;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// What is wrong with `law.toml`, and how to mend it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {message}")]
pub struct LawError {
    /// From 1.
    pub line: usize,
    /// What was found, and what would work.
    pub message: String,
}

impl LawError {
    pub(crate) fn new(line: usize, message: impl Into<String>) -> Self {
        Self { line, message: message.into() }
    }
}

/// The offsets of a text's line ends.
pub(crate) struct LineEnds(Vec<usize>);

impl LineEnds {
    pub fn new(text: &[u8]) -> Self {
        Self(text.iter().zip(0..).filter(|(byte, _)| **byte == b'\n').map(|(_, offset)| offset).collect())
    }

    pub fn line_at(&self, offset: usize) -> usize {
        self.0.partition_point(|&end| end < offset) + 1
    }
}

/// `; did you mean "…"?` if one of `known` is close to `found`.
pub(crate) fn suggestion<'a>(found: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let found = found.trim().to_lowercase();
    let (distance, nearest) = known.into_iter().map(|name| (strsim::osa_distance(&found, name), name)).min()?;
    (distance <= nearest.len().div_ceil(3)).then(|| format!("; did you mean {nearest:?}?"))
}

/// One table of the law.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    entries: &'a DeTable<'a>,
    ends: &'a LineEnds,
    line: usize,
}

impl<'a> Table<'a> {
    pub fn top(entries: &'a DeTable<'a>, ends: &'a LineEnds) -> Self {
        Self { entries, ends, line: 1 }
    }

    fn line_of<T>(&self, spanned: &Spanned<T>) -> usize {
        self.ends.line_at(spanned.span().start)
    }

    /// The keys with their lines, in the order written.
    pub fn keys(&self) -> Vec<(usize, &'a str)> {
        let mut keys: Vec<_> = self.entries.keys().map(|key| (key.span().start, key.get_ref().as_ref())).collect();
        keys.sort_unstable();
        keys.into_iter().map(|(offset, key)| (self.ends.line_at(offset), key)).collect()
    }

    pub fn lines(&self) -> Lines {
        Lines { table: self.line, keys: self.keys().into_iter().map(|(line, key)| (key.to_owned(), line)).collect() }
    }

    /// An error at `key`, or at the table if the key is absent.
    pub fn error(&self, key: &str, message: impl Into<String>) -> LawError {
        LawError::new(self.entries.get(key).map_or(self.line, |value| self.line_of(value)), message)
    }

    /// Refuses the first key that is not in `known`.
    pub fn allow_only(&self, known: &[&str]) -> Result<(), LawError> {
        let Some((line, key)) = self.keys().into_iter().find(|(_, key)| !known.contains(key)) else { return Ok(()) };
        let fix = suggestion(key, known.iter().copied());
        let fix = fix.unwrap_or_else(|| format!("; the keys of this table are {}", known.join(", ")));
        Err(LawError::new(line, format!("unknown key {key:?}{fix}")))
    }

    fn typed<T>(
        &self,
        key: &str,
        expected: &str,
        read: impl FnOnce(&'a DeValue<'a>) -> Option<T>,
    ) -> Result<Option<T>, LawError> {
        let Some(value) = self.entries.get(key).map(Spanned::get_ref) else { return Ok(None) };
        let found = match value {
            DeValue::Integer(number) => number.to_string(),
            DeValue::Float(number) => number.to_string(),
            DeValue::String(text) => format!("the string {text:?}"),
            other => format!("this {}", other.type_str()),
        };
        read(value).map(Some).ok_or_else(|| self.error(key, format!("`{key}` must be {expected}, not {found}")))
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>, LawError> {
        self.typed(key, "a string in quotes, and not an empty one", |value| value.as_str().filter(|s| !s.is_empty()))
    }

    pub fn has(&self, key: &str) -> bool {
        self.entries.contains_key(key)
    }

    /// A string that may be empty.
    pub fn any_text(&self, key: &str) -> Result<Option<&'a str>, LawError> {
        self.typed(key, "a string in quotes", DeValue::as_str)
    }

    /// What the string at `key` stands for among `choices`.
    pub fn choice<T: Clone>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>, LawError> {
        let names: Vec<_> = choices.iter().map(|(name, _)| format!("{name:?}")).collect();
        self.typed(key, &names.join(" or "), |value| {
            choices.iter().find(|(name, _)| value.as_str() == Some(name)).map(|(_, chosen)| chosen.clone())
        })
    }

    /// The table at `key`. `example` shows how one is written.
    pub fn table(&self, key: &str, example: &str) -> Result<Option<Table<'a>>, LawError> {
        let entries = self.typed(key, &format!("a table, as in {example}"), DeValue::as_table)?;
        Ok(entries.map(|entries| Table { entries, ends: self.ends, line: self.error(key, "").line }))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, LawError> {
        self.typed(key, "true or false, without quotes", DeValue::as_bool)
    }

    pub fn number(&self, key: &str, range: RangeInclusive<u64>) -> Result<Option<u64>, LawError> {
        self.typed(key, &format!("a whole number from {} to {}", range.start(), range.end()), |value| {
            let number = value.as_integer()?;
            u64::from_str_radix(number.as_str(), number.radix()).ok().filter(|number| range.contains(number))
        })
    }

    /// A time in whole seconds, up to `most`.
    pub fn seconds(&self, key: &str, most: Duration) -> Result<Option<u64>, LawError> {
        self.number(key, 1..=most.as_secs())
            .map_err(|error| LawError { message: error.message + "; it counts seconds", ..error })
    }

    /// A list of strings, each with its line. An absent list is empty.
    pub fn texts(&self, key: &str) -> Result<Vec<(usize, &'a str)>, LawError> {
        let read = |value: &'a DeValue<'a>| {
            value.as_array()?.iter().map(|item| Some((self.line_of(item), item.get_ref().as_str()?))).collect()
        };
        Ok(self.typed(key, r#"a list of strings, such as ["a", "b"]"#, read)?.unwrap_or_default())
    }

    /// The tables `[[key]]`, in the order written.
    pub fn tables(&self, key: &str, most: usize) -> Result<Vec<Table<'a>>, LawError> {
        let table = |item: &'a Spanned<DeValue<'a>>| {
            Some(Table { entries: item.get_ref().as_table()?, ends: self.ends, line: self.line_of(item) })
        };
        let read =
            |value: &'a DeValue<'a>| value.as_array().filter(|all| all.len() <= most)?.iter().map(table).collect();
        Ok(self
            .typed(key, &format!("up to {most} tables, each starting with a line [[{key}]]"), read)?
            .unwrap_or_default())
    }

    /// The tables `[key.NAME]`, in the order written.
    pub fn named_tables(&self, key: &str, most: usize) -> Result<Vec<(&'a str, Table<'a>)>, LawError> {
        let expected = format!("tables with names, each starting with a line such as [{key}.NAME]");
        let Some(entries) = self.typed(key, &expected, DeValue::as_table)? else { return Ok(Vec::new()) };
        let named = |(count, (line, name)): (usize, (usize, &'a str))| {
            let error = |message| Err(LawError::new(line, message));
            match entries.get(name).and_then(|value| value.get_ref().as_table()) {
                _ if count >= most => error(format!("a file holds at most {most} [{key}.NAME] tables; remove some")),
                None => error(format!("{name:?} is not a table; start each {key} with a line such as [{key}.NAME]")),
                Some(_) if !pawl_abi::bounds::is_name(name) => {
                    error(format!("{name:?} is not a name; use 1 to 64 of the characters A-Z, a-z, 0-9, _ and -"))
                }
                Some(entries) => Ok((name, Table { entries, ends: self.ends, line })),
            }
        };
        Table { entries, ..*self }.keys().into_iter().enumerate().map(named).collect()
    }
}
