//! What is kept of a message that is past the size limit: enough to end its request.

use bytes::Bytes;

/// How much of a dropped message's start is kept, and the longest id that is read from it.
pub(crate) const HEAD_SIZE: usize = 1024;

/// A message was longer than the limit, and was dropped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the message is over the `message_size` limit of {limit} bytes")]
pub struct TooLong {
    limit: usize,
    head: Bytes,
    id: Option<Bytes>,
    is_response: bool,
}

impl TooLong {
    /// The limit, in bytes.
    pub fn limit(&self) -> usize {
        self.limit
    }

    /// The start of the message, 1 KiB at most. It may end in the middle of a character.
    pub fn head(&self) -> &[u8] {
        &self.head
    }

    /// The JSON text of the message's own `id`, such as `7` or `"a"`. It is not validated.
    ///
    /// On a line it is found wherever it stands: some peers write it last. In an SSE event it is
    /// found if it stands in the [`head`](Self::head).
    pub fn id(&self) -> Option<&[u8]> {
        self.id.as_deref()
    }

    /// Whether the message has a `result` or an `error`, so that its id is one of our own.
    pub fn is_response(&self) -> bool {
        self.is_response
    }
}

/// Follows the top level of a JSON object as its bytes go by, in constant memory.
#[derive(Debug, Default)]
pub(crate) struct Skim {
    head: Vec<u8>,
    depth: usize,
    in_string: bool,
    escaped: bool,
    /// The object has closed, or the message is not an object.
    ended: bool,
    /// The key or the value being read, until it outgrows `HEAD_SIZE`.
    token: Vec<u8>,
    in_id: bool,
    id: Option<Bytes>,
    is_response: Option<bool>,
}

impl Skim {
    pub(crate) fn feed(&mut self, mut bytes: &[u8]) {
        let room = HEAD_SIZE - self.head.len();
        self.head.extend_from_slice(&bytes[..room.min(bytes.len())]);
        while !self.knows_all() {
            if self.in_string && !self.escaped {
                let end = memchr::memchr2(b'"', b'\\', bytes).unwrap_or(bytes.len());
                self.keep(&bytes[..end]);
                bytes = &bytes[end..];
            }
            let Some((&byte, rest)) = bytes.split_first() else { return };
            self.step(byte);
            bytes = rest;
        }
    }

    fn step(&mut self, byte: u8) {
        if self.in_string {
            self.in_string = self.escaped || byte != b'"';
            self.escaped = !self.escaped && byte == b'\\';
            return self.keep(&[byte]);
        }
        match (byte, self.depth) {
            _ if byte.is_ascii_whitespace() => {}
            (b'{', 0) => self.depth = 1,
            (_, 0) => self.ended = true,
            (b'{' | b'[', _) => self.depth += 1,
            (b':', 1) => self.end_key(),
            (b',' | b'}' | b']', 1) => {
                self.end_value();
                self.ended = byte != b',';
            }
            (b'}' | b']', _) => self.depth -= 1,
            _ => {
                self.in_string = byte == b'"';
                self.keep(&[byte]);
            }
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        if self.depth == 1 {
            let room = HEAD_SIZE + 1 - self.token.len();
            self.token.extend_from_slice(&bytes[..room.min(bytes.len())]);
        }
    }

    fn end_key(&mut self) {
        self.in_id = self.token == br#""id""#;
        self.is_response = self.is_response.or(match &self.token[..] {
            br#""result""# | br#""error""# => Some(true),
            br#""method""# | br#""params""# => Some(false),
            _ => None,
        });
        self.token.clear();
    }

    fn end_value(&mut self) {
        if self.in_id && self.id.is_none() && (1..=HEAD_SIZE).contains(&self.token.len()) {
            self.id = Some(Bytes::copy_from_slice(&self.token));
        }
        self.in_id = false;
        self.token.clear();
    }

    /// Whether the rest of the message can add nothing to the id and the kind.
    pub(crate) fn knows_all(&self) -> bool {
        self.ended || (self.id.is_some() && self.is_response.is_some())
    }

    pub(crate) fn into_error(self, limit: usize) -> TooLong {
        let is_response = self.is_response == Some(true);
        TooLong { limit, head: self.head.into(), id: self.id, is_response }
    }
}
