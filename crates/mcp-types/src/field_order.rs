//! The order of a schema's fields, which a [`JsonObject`] forgets.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::JsonObject;

const PROPERTIES: &str = "properties";

/// The order in which a JSON Schema's `properties` are written, at every depth. A model fills in
/// fields in that order.
///
/// A [`JsonObject`] sorts its keys, unless the whole program pays for serde_json's `preserve_order`.
/// So the order is kept beside the schema. All orders are equal, as objects that differ only in
/// the order of their keys are.
#[derive(Clone, Debug, Default)]
pub struct FieldOrder(Option<Arc<Level>>);

#[derive(Debug)]
struct Level {
    /// Empty if the keys need no order.
    keys: Vec<String>,
    /// By key, or by an array's index.
    inner: BTreeMap<String, FieldOrder>,
}

impl FieldOrder {
    /// The order of one object's `keys`, and of the values inside it by their keys or indexes. Keys
    /// that are not listed come last.
    pub fn new(keys: Vec<String>, inner: impl IntoIterator<Item = (String, Self)>) -> Self {
        let inner = BTreeMap::from_iter(inner.into_iter().filter(|(_, order)| order.0.is_some()));
        Self((!keys.is_empty() || !inner.is_empty()).then(|| Arc::new(Level { keys, inner })))
    }

    /// The names of the schema's own `properties`, in order.
    pub fn fields<'a>(&self, schema: &'a JsonObject) -> Vec<(&'a String, &'a Value)> {
        let properties = schema.get(PROPERTIES).and_then(Value::as_object);
        properties.map(|all| self.inside(PROPERTIES).entries(all)).unwrap_or_default()
    }

    /// The order of the value under a key or an index.
    fn inside(&self, key: &str) -> &Self {
        static NONE: FieldOrder = FieldOrder(None);
        self.0.as_ref().and_then(|level| level.inner.get(key)).unwrap_or(&NONE)
    }

    fn entries<'a>(&self, object: &'a JsonObject) -> Vec<(&'a String, &'a Value)> {
        let keys = self.0.iter().flat_map(|level| &level.keys);
        let ranks: HashMap<_, _> = keys.zip(0..).collect();
        let mut entries = Vec::from_iter(object);
        entries.sort_by_cached_key(|(key, _)| ranks.get(key).copied().unwrap_or(usize::MAX));
        entries
    }

    /// A schema, for writing in this order.
    pub(crate) fn apply<'a>(&'a self, schema: impl Into<Option<&'a JsonObject>>) -> impl Serialize {
        schema.into().map(|schema| Ordered(schema, self))
    }
}

impl PartialEq for FieldOrder {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

struct Ordered<'a, T>(&'a T, &'a FieldOrder);

impl Serialize for Ordered<'_, JsonObject> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let Self(object, order) = self;
        let entries = order.entries(object).into_iter();
        to.collect_map(entries.map(|(key, value)| (key, Ordered(value, order.inside(key)))))
    }
}

impl Serialize for Ordered<'_, Value> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self(Value::Object(object), order @ FieldOrder(Some(_))) => {
                Ordered(object, order).serialize(to)
            }
            Self(Value::Array(items), order @ FieldOrder(Some(_))) => to.collect_seq(
                (0..).zip(items).map(|(at, item)| Ordered(item, order.inside(&format!("{at}")))),
            ),
            Self(value, _) => value.serialize(to),
        }
    }
}

/// A map whose next value is a schema. Reading that value notes the order of its fields.
pub(crate) struct Noting<'a, A>(pub(crate) &'a mut A, pub(crate) &'a mut FieldOrder);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Noting<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        self.0.next_key_seed(seed)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        let schema;
        (schema, *self.1) = self.0.next_value_seed(Reader { is_properties: false })?;
        seed.deserialize(schema).map_err(de::Error::custom)
    }
}

/// Reads any JSON value, with its order.
struct Reader {
    is_properties: bool,
}

impl<'de> DeserializeSeed<'de> for Reader {
    type Value = (Value, FieldOrder);

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Self::Value, D::Error> {
        from.deserialize_any(self)
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty),)*) => {$(
        fn $method<E>(self, value: $type) -> Result<Self::Value, E> {
            Ok((value.into(), FieldOrder::default()))
        }
    )*};
}

impl<'de> Visitor<'de> for Reader {
    type Value = (Value, FieldOrder);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON value")
    }

    scalars! {
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
    }

    fn visit_unit<E>(self) -> Result<Self::Value, E> {
        Ok((Value::Null, FieldOrder::default()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
        let (mut items, mut inner) = (Vec::new(), Vec::new());
        while let Some((item, order)) = seq.next_element_seed(Self { is_properties: false })? {
            inner.extend(order.0.is_some().then(|| (items.len().to_string(), order)));
            items.push(item);
        }
        Ok((items.into(), FieldOrder::new(Vec::new(), inner)))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let (mut object, mut keys, mut inner) = (JsonObject::new(), Vec::new(), Vec::new());
        while let Some(key) = map.next_key::<String>()? {
            let (value, order) = map.next_value_seed(Self { is_properties: key == PROPERTIES })?;
            inner.extend(order.0.is_some().then(|| (key.clone(), order)));
            keys.extend(self.is_properties.then(|| key.clone()));
            object.insert(key, value);
        }
        if keys.is_sorted() {
            keys.clear();
        }
        // With serde_json's `arbitrary_precision`, a number arrives as such a map.
        let value = match object.contains_key("$serde_json::private::Number") {
            true => Value::deserialize(Value::Object(object)).map_err(de::Error::custom)?,
            false => object.into(),
        };
        Ok((value, FieldOrder::new(keys, inner)))
    }
}
