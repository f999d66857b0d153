//! The types, as their users meet them.

mod conveniences;
mod objects;
mod scalars;
mod unions;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Decodes text in each way that serde_json offers, and checks that they agree.
#[track_caller]
fn read<T: DeserializeOwned + PartialEq + std::fmt::Debug>(text: &str) -> T {
    let value: Value = serde_json::from_str(text).unwrap();
    let decoded: T = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::from_reader::<_, T>(text.as_bytes()).unwrap(), decoded);
    assert_eq!(T::deserialize(&value).unwrap(), decoded);
    assert_eq!(T::deserialize(value).unwrap(), decoded);
    decoded
}

fn write(value: &impl Serialize) -> String {
    serde_json::to_string(value).unwrap()
}

/// Decodes text, and checks that it encodes to equal JSON.
#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + std::fmt::Debug>(text: &str) -> T {
    let decoded = read(text);
    assert_eq!(read::<Value>(&write(&decoded)), read::<Value>(text));
    decoded
}

#[track_caller]
fn refusal<T: DeserializeOwned + std::fmt::Debug>(text: &str) -> String {
    serde_json::from_str::<T>(text).unwrap_err().to_string()
}
