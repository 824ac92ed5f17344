//! Varied text from a seed, with what JSON must escape and what is not ASCII.

use fastrand::Rng;

const WORDS: [&str; 16] = [
    "the",
    "ledger",
    "of",
    "Tide",
    "return",
    "configuration",
    "x",
    "2048",
    "naïve",
    "Größe",
    "счёт",
    "台帳",
    "ميزانية",
    "🦀",
    "harbour",
    "snake_case",
];
const BETWEEN: [&str; 16] =
    [" ", " ", " ", " ", " ", " ", ", ", ". ", "\n", "\n\t", "\r\n", " \"", "\" ", "\\", " = {", "\u{1b}[0m"];

pub fn word(rng: &mut Rng) -> &'static str {
    rng.choice(WORDS).unwrap_or_default()
}

/// Exactly `bytes` long.
pub fn text(rng: &mut Rng, bytes: usize) -> String {
    let mut text = String::new();
    while text.len() < bytes {
        text.extend([word(rng), rng.choice(BETWEEN).unwrap_or_default()]);
    }
    text.truncate(text.floor_char_boundary(bytes));
    let padding = ".".repeat(bytes - text.len());
    text + &padding
}
