//! One line that holds a format's name, its version, and some bytes in hex.

const VERSION: &str = "1";

/// The line for `bytes`.
pub fn encode(format: &str, bytes: &[u8]) -> String {
    format!("{format} {VERSION} {}\n", hex::encode(bytes))
}

/// The bytes in `line`, or what to say of its file.
pub fn decode<const N: usize>(format: &str, line: &[u8]) -> Result<[u8; N], String> {
    let (text, mut bytes) = (String::from_utf8_lossy(line), [0; N]);
    match Vec::from_iter(text.trim_start_matches('\u{feff}').split_whitespace())[..] {
        [name, VERSION, hex] if name == format && hex::decode_to_slice(hex, &mut bytes).is_ok() => Ok(bytes),
        [name, version, ..] if name == format && version != VERSION => {
            Err("was written by a later release; upgrade Pawl".into())
        }
        _ => Err(format!("is not a {format} file; restore it, or make it again")),
    }
}
