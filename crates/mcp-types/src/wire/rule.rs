//! The ways in which a field is read and written.

use serde::Serialize;
use serde::de::{DeserializeOwned, MapAccess};
use serde_json::Value;

use super::number::Wire;
use crate::JsonObject;

/// How a field of type `T` meets the wire.
pub(crate) trait Rule<T> {
    /// Reads the value of `key`. `extra` holds the object's unknown keys.
    fn read<'de, A: MapAccess<'de>>(
        map: &mut A,
        key: &str,
        extra: &mut JsonObject,
    ) -> Result<T, A::Error>;

    /// The field's value when its key is missing, unless that is an error.
    fn absent() -> Option<T>;

    /// What to write, if anything.
    fn written(field: &T) -> Option<impl Serialize>;
}

macro_rules! rules {
    ($(
        $(#[$doc:meta])*
        $rule:ident for $type:ty $([$($bounds:tt)*])? {
            read: |$map:ident, $key:pat_param, $extra:pat_param| $read:expr,
            absent: $absent:expr,
            written: |$field:ident| $written:expr,
        }
    )*) => {$(
        $(#[$doc])*
        pub(crate) struct $rule;

        impl<T> Rule<$type> for $rule $(where $($bounds)*)? {
            fn read<'de, A: MapAccess<'de>>(
                $map: &mut A,
                $key: &str,
                $extra: &mut JsonObject,
            ) -> Result<$type, A::Error> {
                $read
            }

            fn absent() -> Option<$type> {
                $absent
            }

            fn written($field: &$type) -> Option<impl Serialize> {
                $written
            }
        }
    )*};
}

rules! {
    /// The key has to be there.
    Required for T [T: Serialize + DeserializeOwned] {
        read: |map, _, _| map.next_value(),
        absent: None,
        written: |field| Some(field),
    }

    /// Always written, but a missing key or `null` reads as the default.
    Defaulted for T [T: Serialize + DeserializeOwned + Default] {
        read: |map, _, _| map.next_value().map(Option::unwrap_or_default),
        absent: Some(T::default()),
        written: |field| Some(field),
    }

    /// A missing key or `null` reads as `None`, which is not written.
    Optional for Option<T> [T: Serialize + DeserializeOwned] {
        read: |map, _, _| map.next_value(),
        absent: Some(None),
        written: |field| field.as_ref(),
    }

    /// Optional, but `null` is a value like any other.
    Nullable for Option<T> [T: Serialize + DeserializeOwned] {
        read: |map, _, _| map.next_value().map(Some),
        absent: Some(None),
        written: |field| field.as_ref(),
    }

    /// Optional, and a malformed value is kept among the unknown keys.
    Lenient for Option<T> [T: Serialize + DeserializeOwned] {
        read: |map, key, extra| {
            let value: Value = map.next_value()?;
            let field = T::deserialize(&value).ok();
            if field.is_none() {
                extra.insert(key.to_owned(), value);
            }
            Ok(field)
        },
        absent: Some(None),
        written: |field| field.as_ref(),
    }

    /// [`Required`], for a number.
    RequiredNumber for T [T: Copy, Wire<T>: Serialize + DeserializeOwned] {
        read: |map, _, _| map.next_value().map(|Wire(number)| number),
        absent: None,
        written: |field| Some(Wire(*field)),
    }

    /// [`Optional`], for a number.
    OptionalNumber for Option<T> [T: Copy, Wire<T>: Serialize + DeserializeOwned] {
        read: |map, _, _| Ok(map.next_value::<Option<Wire<T>>>()?.map(|Wire(number)| number)),
        absent: Some(None),
        written: |field| field.map(Wire),
    }
}
