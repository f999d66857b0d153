//! The tokens that tie messages to a request.

use std::fmt;

use serde::de::{self, IntoDeserializer, MapAccess, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::wire::number::Wire;

macro_rules! token {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum $name {
            /// An integer. `1.0` reads as `1`.
            Number(i64),
            /// A string. `"1"` differs from `1`.
            String(String),
        }

        impl From<i64> for $name {
            fn from(number: i64) -> Self {
                Self::Number(number)
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                Self::String(text)
            }
        }

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self::String(text.to_owned())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match self {
                    Self::Number(number) => number.fmt(f),
                    Self::String(text) => text.fmt(f),
                }
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                match self {
                    Self::Number(number) => serializer.serialize_i64(*number),
                    Self::String(text) => serializer.serialize_str(text),
                }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                deserializer.deserialize_any(TokenVisitor(Self::Number, Self::String))
            }
        }
    };
}

token! {
    /// The id of a JSON-RPC request.
    RequestId
}

token! {
    /// Ties progress notifications to the request that asked for them.
    ProgressToken
}

impl From<RequestId> for ProgressToken {
    fn from(id: RequestId) -> Self {
        match id {
            RequestId::Number(number) => Self::Number(number),
            RequestId::String(text) => Self::String(text),
        }
    }
}

struct TokenVisitor<T>(fn(i64) -> T, fn(String) -> T);

impl<T> TokenVisitor<T> {
    fn number<'de, D: Deserializer<'de>>(&self, number: D) -> Result<T, D::Error> {
        Wire::deserialize(number).map(|Wire(number)| self.0(number))
    }
}

impl<'de, T> Visitor<'de> for TokenVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string or an integer")
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        Ok(self.0(number))
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        match i64::try_from(number) {
            Ok(number) => Ok(self.0(number)),
            Err(_) => {
                Err(E::invalid_value(Unexpected::Unsigned(number), &"a signed 64-bit integer"))
            }
        }
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.number(number.into_deserializer())
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        Ok(self.1(text.to_owned()))
    }

    // With serde_json's `arbitrary_precision`, a float arrives as a map.
    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<T, A::Error> {
        let number = self.number(de::value::MapAccessDeserializer::new(map));
        number.map_err(|_| de::Error::custom("expected a string or an integer"))
    }
}
