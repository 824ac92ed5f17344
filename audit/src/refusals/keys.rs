//! Finding a nested key in a law's text. A sealed law has the lines of a table's own keys only.

/// The line, from `first` on, whose key has most of `path`, or else `first`. Lines count from 1.
///
/// A key in an inline table is found on the line that opens the table.
pub(super) fn line_of(source: &str, first: usize, path: &[&str]) -> usize {
    let (mut table, mut nearest) = ("", (0, first));
    for (number, line) in (1..).zip(source.lines().map(str::trim_start)) {
        let header = line.strip_prefix('[').and_then(|rest| rest.split_once(']'));
        table = header.map_or(table, |(table, _)| table);
        if number < first {
            continue;
        }
        let Some(key) = header.map(|_| "").or_else(|| Some(line.split_once('=')?.0)) else { continue };
        let parts = table.split('.').chain(key.split('.')).map(|part| part.trim().trim_matches(['"', '\'']));
        let shared = parts.filter(|part| !part.is_empty()).zip(path).take_while(|(own, wanted)| own == *wanted).count();
        if shared == path.len() {
            return number;
        }
        if shared > nearest.0 {
            nearest = (shared, number);
        }
    }
    nearest.1
}

#[cfg(test)]
mod tests {
    use super::line_of;

    #[test]
    fn a_key_is_found_however_its_table_is_written() {
        for (source, line) in [
            ("[domain.d]\nargs.a = {}\n# args.b = {}\nargs.b = {}", 4),
            ("[domain.d]\nargs.a.pattern = 'b'\n  args . \"b\" . pattern = 'a'", 3),
            ("[domain.d]\n[domain.d.args]\na = {}\nb = {}", 4),
            ("[domain.d]\n[domain.d.args.a]\n[domain.e.args.b]\n[domain.d.args.b] # It.", 4),
            ("[domain]\nd.args.a = {}\ne.args.b = {}\nd.args.b = {}", 4),
            ("[domain.d]\nargs = { a = {}, b = {} }\n[domain.e]\nargs.b = {}", 2),
        ] {
            assert_eq!(line_of(source, 2, &["domain", "d", "args", "b"]), line, "{source}");
        }
    }
}
