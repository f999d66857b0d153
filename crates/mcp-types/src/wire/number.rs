//! Numbers as JSON has them, where `1` and `1.0` are the same.
//!
//! They are read through [`Number`], which works with serde_json's `arbitrary_precision` too.

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Number;

pub(crate) struct Wire<T>(pub(crate) T);

/// The integer that a float stands for. Past 2^53, a float stands for several.
fn whole(float: f64) -> Option<i64> {
    (float.fract() == 0.0 && float.abs() < 9_007_199_254_740_992.0).then_some(float as i64)
}

impl<'de> Deserialize<'de> for Wire<i64> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let number = Number::deserialize(deserializer)?;
        let integer = number.as_i64().or_else(|| whole(number.as_f64()?));
        integer.map(Self).ok_or_else(|| Error::custom("expected a signed 64-bit integer"))
    }
}

impl<'de> Deserialize<'de> for Wire<f64> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let float = Number::deserialize(deserializer)?.as_f64();
        float.map(Self).ok_or_else(|| Error::custom("number out of range"))
    }
}

impl Serialize for Wire<i64> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(self.0)
    }
}

impl Serialize for Wire<f64> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match whole(self.0) {
            Some(integer) => serializer.serialize_i64(integer),
            None => serializer.serialize_f64(self.0),
        }
    }
}
