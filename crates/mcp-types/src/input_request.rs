//! One question from a server to its client.

use serde::de::{self, DeserializeOwned};
use serde::ser::SerializeMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::method::{CreateMessage, Elicit, ListRoots};
use crate::wire::{self, Buffered};
use crate::{
    CreateMessageRequestParams, ElicitRequestFormParams, ElicitRequestParams,
    ElicitRequestUrlParams, JsonObject, ListRootsRequestParams, Method,
};

/// A question that a server needs answered before it can finish a request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a box would be in the way of matching")]
pub enum InputRequest {
    /// For the user. The answer is an [`ElicitResult`](crate::ElicitResult).
    Elicit(ElicitRequestParams),
    /// For the model. The answer is a [`CreateMessageResult`](crate::CreateMessageResult).
    CreateMessage(CreateMessageRequestParams),
    /// For the client itself. The answer is a [`ListRootsResult`](crate::ListRootsResult).
    ListRoots(ListRootsRequestParams),
    /// A method that this release does not know: the whole object, with `method` and `params`.
    Other(JsonObject),
}

impl InputRequest {
    /// The question's method. It is empty for an `Other` that names none.
    pub fn method(&self) -> &str {
        match self {
            Self::Elicit(_) => Elicit::NAME,
            Self::CreateMessage(_) => CreateMessage::NAME,
            Self::ListRoots(_) => ListRoots::NAME,
            Self::Other(object) => wire::text(object, "method").unwrap_or_default(),
        }
    }
}

from_members! {
    InputRequest {
        Elicit(ElicitRequestParams),
        Elicit(ElicitRequestFormParams),
        Elicit(ElicitRequestUrlParams),
        CreateMessage(CreateMessageRequestParams),
        ListRoots(ListRootsRequestParams),
    }
}

impl Serialize for InputRequest {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Elicit(params) => write(serializer, self.method(), params),
            Self::CreateMessage(params) => write(serializer, self.method(), params),
            Self::ListRoots(params) => write(serializer, self.method(), params),
            Self::Other(object) => object.serialize(serializer),
        }
    }
}

fn write<S: Serializer>(to: S, method: &str, params: &impl Serialize) -> Result<S::Ok, S::Error> {
    let mut map = to.serialize_map(Some(2))?;
    map.serialize_entry("method", method)?;
    map.serialize_entry("params", params)?;
    map.end()
}

impl<'de> Deserialize<'de> for InputRequest {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Buffered(object) = Buffered::deserialize(deserializer)?;
        match wire::text(&object, "method") {
            Some(Elicit::NAME) => params(object).map(Self::Elicit),
            Some(CreateMessage::NAME) => params(object).map(Self::CreateMessage),
            Some(ListRoots::NAME) => params(object).map(Self::ListRoots),
            Some(_) => Ok(Self::Other(object)),
            None => Err(de::Error::missing_field("method")),
        }
    }
}

fn params<T: DeserializeOwned, E: de::Error>(mut request: JsonObject) -> Result<T, E> {
    let params = match request.remove("params") {
        None | Some(Value::Null) => Value::Object(JsonObject::new()),
        Some(Value::Array(list)) if list.is_empty() => Value::Object(JsonObject::new()),
        Some(params) => params,
    };
    T::deserialize(params).map_err(|error| wire::within("params", error))
}
