//! Server-sent events, as the HTML standard reads them, in bounded memory. No I/O.

use pawl_abi::bounds::RESULT_BYTES_MAX;
use std::time::Duration;

/// One event has passed [`RESULT_BYTES_MAX`].
#[derive(Debug, PartialEq)]
pub(super) struct TooLarge;

/// One stream, over any number of connections.
#[derive(Default)]
pub(super) struct Events {
    /// That of the last whole event, after which the stream can be taken up again.
    pub last_id: Vec<u8>,
    /// How long the server wants to be left alone before that.
    pub retry: Option<Duration>,
    partial: Partial,
}

/// What is lost with a connection.
#[derive(Default)]
struct Partial {
    line: Vec<u8>,
    data: Vec<u8>,
    id: Option<Vec<u8>>,
    is_of_another_type: bool,
    follows_a_return: bool,
}

impl Events {
    /// Takes the next bytes, and gives the data of each message that they complete.
    pub fn add(&mut self, mut bytes: &[u8]) -> Result<Vec<Vec<u8>>, TooLarge> {
        let mut messages = Vec::new();
        while !bytes.is_empty() {
            if std::mem::take(&mut self.partial.follows_a_return) {
                bytes = bytes.strip_prefix(b"\n").unwrap_or(bytes);
            }
            let (part, rest) = bytes.split_at(memchr::memchr2(b'\r', b'\n', bytes).unwrap_or(bytes.len()));
            if self.partial.data.len() + self.partial.line.len() + part.len() > RESULT_BYTES_MAX {
                return Err(TooLarge);
            }
            self.partial.line.extend_from_slice(part);
            let Some((&end, rest)) = rest.split_first() else { break };
            messages.extend(self.end_line());
            (bytes, self.partial.follows_a_return) = (rest, end == b'\r');
        }
        Ok(messages)
    }

    /// Drops what the last connection has left unfinished.
    pub fn reconnect(&mut self) {
        self.partial = Partial::default();
    }

    fn end_line(&mut self) -> Option<Vec<u8>> {
        let line = std::mem::take(&mut self.partial.line);
        if line.is_empty() {
            let Partial { mut data, id, is_of_another_type, .. } = std::mem::take(&mut self.partial);
            id.into_iter().for_each(|id| self.last_id = id);
            data.pop();
            return (!data.is_empty() && !is_of_another_type).then_some(data);
        }
        let mut parts = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line).splitn(2, |&byte| byte == b':');
        let (field, value) = (parts.next()?, parts.next().unwrap_or_default());
        let value = value.strip_prefix(b" ").unwrap_or(value);
        match field {
            b"data" => [value, b"\n"].iter().for_each(|part| self.partial.data.extend_from_slice(part)),
            b"event" => self.partial.is_of_another_type = !matches!(value, b"" | b"message"),
            b"id" => self.partial.id = Some(value.into()),
            b"retry" => self.retry = Some(Duration::from_millis(str::from_utf8(value).ok()?.parse().ok()?)),
            _ => {}
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_does_not_matter_how_lines_end_or_where_a_stream_is_cut() {
        let text = "\u{feff}retry: 20\nid: 1\ndata:\n\n: a comment\nnovel: field\ndata: a\ndata\ndata:  b\n\n\
                    event: other\ndata: c\n\nevent: message\nid: 2\ndata:d\n\nid: 3\ndata: lost\n";
        for (end, size) in ["\n", "\r", "\r\n"].into_iter().flat_map(|end| (1..200).map(move |size| (end, size))) {
            let (mut events, text) = (Events::default(), text.replace('\n', end));
            let messages: Vec<_> = text.as_bytes().chunks(size).flat_map(|chunk| events.add(chunk).unwrap()).collect();
            assert_eq!(messages, [&b"a\n\n b"[..], b"d"], "{end:?} {size}");
            assert_eq!((&events.last_id[..], events.retry), (&b"2"[..], Some(Duration::from_millis(20))));
            events.reconnect();
            assert_eq!(events.add(b"data: e\n\n"), Ok(vec![b"e".into()]));
        }
    }

    #[test]
    fn an_event_is_bounded_and_a_stream_is_not() {
        let (mut events, half) = (Events::default(), format!("data: {}\n", "a".repeat(RESULT_BYTES_MAX / 2)));
        (0..3).for_each(|_| assert_eq!(events.add(format!("{half}\n").as_bytes()).unwrap().len(), 1));
        assert_eq!(events.add(half.repeat(2).as_bytes()), Err(TooLarge));
    }
}
