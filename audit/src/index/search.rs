//! Asking the table `search` for a piece of text.

/// What to `MATCH` to find the frames whose summary or turn may hold `text`, in any case. None if it is too short.
///
/// It finds every frame that has each run of three characters somewhere, so test those that it finds.
pub fn search_pattern(text: &str) -> Option<String> {
    let characters: Vec<char> = text.chars().filter(|&c| c != '\0').collect();
    let quoted = characters.windows(3).map(|run| format!("\"{}\"", String::from_iter(run).replace('"', "\"\"")));
    Some(Vec::from_iter(quoted).join(" AND ")).filter(|pattern| !pattern.is_empty())
}
