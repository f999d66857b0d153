//! Ties a method's name to its types.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A request method. The protocol's own are in [`method`](crate::method); extensions add more.
///
/// ```
/// use mcp_types::{EmptyResult, Method, RequestParams};
///
/// struct Reindex;
///
/// impl Method for Reindex {
///     const NAME: &'static str = "com.example/reindex";
///     type Params = RequestParams;
///     type Result = EmptyResult;
/// }
/// ```
pub trait Method: 'static {
    /// The request's `method`.
    const NAME: &'static str;
    /// The parameter, a string, that the `Mcp-Name` header repeats, if an extension's method has one.
    const NAME_PARAM: Option<&'static str> = None;
    /// The request's `params`.
    type Params: Serialize + DeserializeOwned + Send + Sync + 'static;
    /// The `result` of a request that is complete.
    type Result: Serialize + DeserializeOwned + Send + Sync + 'static;
}

/// A notification. The protocol's own are in [`notification`](crate::notification).
pub trait Notification: 'static {
    /// The notification's `method`.
    const NAME: &'static str;
    /// The notification's `params`.
    type Params: Serialize + DeserializeOwned + Send + Sync + 'static;
}
