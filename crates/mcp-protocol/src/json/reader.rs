//! A quick deserializer for sound messages. What it takes, it reads as serde_json does.
//!
//! It never says why it fails, and it may fail on good JSON, so its caller then asks serde_json.
//! It reads objects, arrays, strings and plain numbers itself, and hands the rest to serde_json.

use std::fmt;

use serde::de::value::{BorrowedStrDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, Visitor};

use super::PRIVATE_KEY;
use super::strings::{self, Unquoted};

/// The reader has given up.
#[derive(Debug, thiserror::Error)]
#[error("the text needs a closer look")]
pub(crate) struct GaveUp;

impl de::Error for GaveUp {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

type Read<T> = Result<T, GaveUp>;

/// serde_json's own limit, which spares the stack.
const MOST_DEPTH: usize = 127;

/// Visits the object that `text` is. Gives up on one that nests more than `depth` deep, or that has
/// a [private key](super::has_private_key).
pub(crate) fn skim<'a, V: Visitor<'a>>(text: &'a str, depth: usize, visitor: V) -> Read<V::Value> {
    let mut reader = Reader { text, at: 0, depth: depth.min(MOST_DEPTH), scratch: Vec::new() };
    let value = reader.deserialize_map(visitor)?;
    if reader.peek().is_err() { Ok(value) } else { Err(GaveUp) }
}

struct Reader<'a> {
    text: &'a str,
    at: usize,
    /// How many more arrays and objects may open.
    depth: usize,
    /// The last string that had escapes.
    scratch: Vec<u8>,
}

impl<'a> Reader<'a> {
    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Read<u8> {
        loop {
            let byte = *self.text.as_bytes().get(self.at).ok_or(GaveUp)?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\r' | b'\t') {
                return Ok(byte);
            }
            self.at += 1;
        }
    }

    #[inline]
    fn expect(&mut self, byte: u8) -> Read<()> {
        let is_next = self.peek()? == byte;
        self.at += 1;
        is_next.then_some(()).ok_or(GaveUp)
    }

    fn word(&mut self, word: &str) -> Read<()> {
        let is_next = self.text.as_bytes()[self.at..].starts_with(word.as_bytes());
        self.at += word.len();
        is_next.then_some(()).ok_or(GaveUp)
    }

    fn string(&mut self) -> Read<Unquoted<'a, '_>> {
        self.expect(b'"')?;
        strings::read(self.text, &mut self.at, &mut self.scratch).ok_or(GaveUp)
    }

    /// What a number is depends on serde_json's features, unless it is small and whole.
    fn number<V: Visitor<'a>>(&mut self, visitor: V) -> Read<V::Value> {
        let rest = &self.text.as_bytes()[self.at..];
        let is_part = |byte: &&u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        let length = rest.iter().take_while(is_part).count();
        let number = self.text.get(self.at..self.at + length).ok_or(GaveUp)?;
        self.at += length;
        match (number.as_bytes(), number.parse()) {
            ([b'0'] | [b'1'..=b'9', ..], Ok(whole)) => visitor.visit_u64(whole),
            _ => by_serde_json(number, |json| json.deserialize_any(visitor)),
        }
    }

    fn skip(&mut self) -> Read<&'a str> {
        self.peek()?;
        let start = self.at;
        self.deserialize_any(IgnoredAny)?;
        self.text.get(start..self.at).ok_or(GaveUp)
    }

    #[inline]
    fn within<T>(
        &mut self,
        [open, close]: [u8; 2],
        visit: impl FnOnce(Items<'_, 'a>) -> Read<T>,
    ) -> Read<T> {
        self.expect(open)?;
        self.depth = self.depth.checked_sub(1).ok_or(GaveUp)?;
        let value = visit(Items { reader: self, close, is_first: true })?;
        self.depth += 1;
        self.expect(close).map(|()| value)
    }
}

fn by_serde_json<'a, T>(
    text: &'a str,
    read: impl FnOnce(
        &mut serde_json::Deserializer<serde_json::de::StrRead<'a>>,
    ) -> serde_json::Result<T>,
) -> Read<T> {
    let mut json = serde_json::Deserializer::from_str(text);
    read(&mut json).and_then(|value| json.end().map(|()| value)).or(Err(GaveUp))
}

macro_rules! handed_over {
    ($($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'a>>(self, $($argument: $type,)* visitor: V) -> Read<V::Value> {
            by_serde_json(self.skip()?, |json| json.$method($($argument,)* visitor))
        }
    )*};
}

impl<'a> Deserializer<'a> for &mut Reader<'a> {
    type Error = GaveUp;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        match self.peek()? {
            b'"' => self.deserialize_str(visitor),
            b'{' => self.deserialize_map(visitor),
            b'[' => self.deserialize_seq(visitor),
            b'n' => self.word("null").and_then(|()| visitor.visit_unit()),
            b't' => self.word("true").and_then(|()| visitor.visit_bool(true)),
            b'f' => self.word("false").and_then(|()| visitor.visit_bool(false)),
            b'-' | b'0'..=b'9' => self.number(visitor),
            _ => Err(GaveUp),
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        match self.string()? {
            Unquoted::Plain(text) => visitor.visit_borrowed_str(text),
            Unquoted::Unescaped(text) => visitor.visit_str(text),
        }
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.deserialize_str(visitor)
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.within(*b"{}", |items| visitor.visit_map(items))
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.within(*b"[]", |items| visitor.visit_seq(items))
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        match self.peek()? {
            b'n' => self.word("null").and_then(|()| visitor.visit_none()),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Read<V::Value> {
        self.skip().and_then(|_| visitor.visit_unit())
    }

    handed_over! {
        deserialize_bool() deserialize_char() deserialize_bytes() deserialize_byte_buf()
        deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64() deserialize_i128()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_u128()
        deserialize_f32() deserialize_f64() deserialize_unit() deserialize_identifier()
        deserialize_unit_struct(name: &'static str) deserialize_newtype_struct(name: &'static str)
        deserialize_tuple(length: usize) deserialize_tuple_struct(name: &'static str, length: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
    }
}

/// The inside of an array or an object.
struct Items<'r, 'a> {
    reader: &'r mut Reader<'a>,
    close: u8,
    is_first: bool,
}

impl Items<'_, '_> {
    #[inline]
    fn has_next(&mut self) -> Read<bool> {
        if self.reader.peek()? == self.close {
            return Ok(false);
        } else if !std::mem::take(&mut self.is_first) {
            self.reader.expect(b',')?;
        }
        Ok(true)
    }
}

impl<'a> de::SeqAccess<'a> for Items<'_, 'a> {
    type Error = GaveUp;

    fn next_element_seed<T: DeserializeSeed<'a>>(&mut self, seed: T) -> Read<Option<T::Value>> {
        if self.has_next()? { seed.deserialize(&mut *self.reader).map(Some) } else { Ok(None) }
    }
}

impl<'a> de::MapAccess<'a> for Items<'_, 'a> {
    type Error = GaveUp;

    fn next_key_seed<K: DeserializeSeed<'a>>(&mut self, seed: K) -> Read<Option<K::Value>> {
        if !self.has_next()? {
            return Ok(None);
        }
        match self.reader.string()? {
            Unquoted::Plain(key) | Unquoted::Unescaped(key) if key.starts_with(PRIVATE_KEY) => {
                Err(GaveUp)
            }
            Unquoted::Plain(key) => seed.deserialize(BorrowedStrDeserializer::new(key)).map(Some),
            Unquoted::Unescaped(key) => seed.deserialize(StrDeserializer::new(key)).map(Some),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'a>>(&mut self, seed: V) -> Read<V::Value> {
        self.reader.expect(b':')?;
        seed.deserialize(&mut *self.reader)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde::Deserialize;
    use serde::de::value::MapAccessDeserializer;
    use serde_json::Value;

    use super::*;
    use crate::json::samples::json;

    struct Object;

    impl<'a> Visitor<'a> for Object {
        type Value = Value;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: de::MapAccess<'a>>(self, map: A) -> Result<Value, A::Error> {
            Value::deserialize(MapAccessDeserializer::new(map))
        }
    }

    fn assert_agrees(value: &str) {
        let text = format!(r#"{{"a":{value}}}"#);
        assert_eq!(skim(&text, 128, Object).ok(), serde_json::from_str(&text).ok(), "{text}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn good_and_damaged_json_is_read_or_refused_as_serde_json_does(
            value in json(),
            damage in prop::collection::vec(
                (any::<prop::sample::Index>(), 0..2usize, r#"[\[\]{}",:\\0-9.+eudé\x00\x0c\n-]?"#),
                12,
            ),
        ) {
            assert_agrees(&value);
            for (place, removed, added) in damage {
                let at = crate::head(&value, place.index(value.len())).len();
                let rest = &value[crate::head(&value, at + removed).len()..];
                assert_agrees(&format!("{}{added}{rest}", &value[..at]));
            }
        }
    }

    #[test]
    fn what_is_nearly_json_is_refused() {
        let numbers = "01 -0 +1 - 1. .5 1e 18446744073709551615 18446744073709551616 1e999";
        let strings = r#""\ud83d" "\ude00" "\ud83d\u0041" "\u+041" "\u00é" "\x" "\"#;
        let others = r#"[1,] [,1] {"a":1,} {,} {1:2} nul nullx [} 1}{ 1}x"#;
        [numbers, strings, others].join(" ").split(' ').for_each(assert_agrees);
    }

    #[test]
    fn it_gives_up_on_deep_nesting_and_on_private_keys() {
        assert!(skim(r#"{"a":[{}],"b":[[]]}"#, 3, Object).is_ok());
        assert!(skim(r#"{"a":[{}]}"#, 2, IgnoredAny).is_err());
        for key in ["$serde_json::private::RawValue", r"\u0024serde\u005fjson::x"] {
            assert!(skim(&format!(r#"{{"a":[{{"b":0,"{key}":"1"}}]}}"#), 8, IgnoredAny).is_err());
        }
    }
}
