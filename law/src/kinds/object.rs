//! A JSON object that an agent has written, in which no name may come twice.

use super::text::excerpt;
use serde::de::{Deserializer as _, Error as _, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::fmt;

/// Reads `object`, or an empty one, but not into its values. `admit` gives each entry as it is kept, or what is wrong
/// with it. Reading stops there, at a repeated name or after `most` entries, before any could cost memory.
pub(super) fn entries<'a, T>(
    object: Option<&'a RawValue>,
    most: usize,
    admit: impl Fn(&str, &'a RawValue) -> Result<(String, T), &'static str>,
) -> serde_json::Result<BTreeMap<String, T>> {
    serde_json::Deserializer::from_str(object.map_or("{}", RawValue::get)).deserialize_map(Entries { most, admit })
}

struct Entries<F> {
    most: usize,
    admit: F,
}

impl<'de, T, F: Fn(&str, &'de RawValue) -> Result<(String, T), &'static str>> Visitor<'de> for Entries<F> {
    type Value = BTreeMap<String, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Self::Value, A::Error> {
        let mut entries = BTreeMap::new();
        while let Some((name, value)) = object.next_entry::<String, &RawValue>()? {
            let refused = |why| A::Error::custom(format!("{} {why}", excerpt(&name)));
            let (key, value) = (self.admit)(&name, value).map_err(refused)?;
            if entries.insert(key, value).is_some() {
                return Err(refused("is repeated"));
            }
            if entries.len() > self.most {
                return Err(refused("is one too many"));
            }
        }
        Ok(entries)
    }
}
