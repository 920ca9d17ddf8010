//! Server-sent events, from bytes that arrive in any pieces.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Event {
    pub is_error: bool,
    pub data: String,
}

#[derive(Default)]
pub struct Events {
    line: Vec<u8>,
    /// A line feed that comes next belongs to the line that has just ended.
    is_after_return: bool,
    event: Event,
}

impl Events {
    /// Returns the events that these bytes complete.
    pub fn feed(&mut self, bytes: &[u8]) -> Vec<Event> {
        let mut events = Vec::new();
        for &byte in bytes {
            let was_after_return = std::mem::replace(&mut self.is_after_return, byte == b'\r');
            match byte {
                b'\n' if was_after_return => {}
                b'\n' | b'\r' => events.extend(self.end_line()),
                _ => self.line.push(byte),
            }
        }
        events
    }

    /// Returns the last event of a server that sent no empty line after it.
    pub fn finish(&mut self) -> Option<Event> {
        self.end_line().or_else(|| self.end_line())
    }

    fn end_line(&mut self) -> Option<Event> {
        let bytes = std::mem::take(&mut self.line);
        if bytes.is_empty() {
            return Some(std::mem::take(&mut self.event)).filter(|event| !event.data.is_empty());
        }
        let line = String::from_utf8_lossy(&bytes);
        let (field, value) = line.split_once(':')?;
        let value = value.strip_prefix(' ').unwrap_or(value);
        // Some builds of llama.cpp report a failure in a field of that name.
        self.event.is_error |= field == "error" || (field, value) == ("event", "error");
        if matches!(field, "data" | "error") {
            if !self.event.data.is_empty() {
                self.event.data.push('\n');
            }
            self.event.data += value;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_line_end_will_do_and_comments_are_passed_over() {
        let mut events = Events::default();
        let mut found =
            events.feed(b": ping\n\nid: 1\r\ndata:a\r\ndata:  b\r\n\r\nevent: error\rdata: c\r\rdata: d");
        found.extend(events.finish());
        let event = |is_error, data: &str| Event { is_error, data: data.into() };
        assert_eq!(found, [event(false, "a\n b"), event(true, "c"), event(false, "d")]);
    }
}
