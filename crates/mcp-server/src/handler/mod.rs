//! Plain async functions as handlers, and what they may return.

mod prompt_result;
mod resource_result;
mod tool_result;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

pub use self::prompt_result::IntoPromptResult;
pub use self::resource_result::IntoResourceResult;
pub use self::tool_result::IntoToolResult;
use crate::Context;

/// A value to send as JSON.
///
/// From a tool it is the structured content, and the tool publishes `T`'s schema as its output
/// schema. From a resource it is `application/json` text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Json<T>(pub T);

/// An async function or closure of one of these shapes, where `S` is the server's state:
///
/// - `async fn() -> R`
/// - `async fn(args: A) -> R`
/// - `async fn(cx: Context<S>) -> R`
/// - `async fn(cx: Context<S>, args: A) -> R`
///
/// `Shape` only tells these apart, and is always inferred. The trait cannot be implemented by hand.
#[diagnostic::on_unimplemented(
    message = "this function is not a handler for a server whose state is `{S}`",
    label = "not a handler",
    note = "write `async fn name(cx: Context<{S}>, args: Args) -> Result<T>`; either parameter may be left out, but `cx` comes first",
    note = "`Args` is a struct with `#[derive(Deserialize, JsonSchema)]`",
    note = "for another state type, call `.state(value)` before adding the handler",
    note = "the future must be `Send`: hold no `Rc` or `std::sync::MutexGuard` across an `.await`"
)]
pub trait Handler<S, Shape>: Send + Sync + 'static {
    /// The type of `args`.
    type Args;
    /// What the function returns.
    type Output;

    #[doc(hidden)]
    fn call(
        &self,
        cx: &Context,
        args: Self::Args,
        _: Sealed,
    ) -> impl Future<Output = Self::Output> + Send + use<Self, S, Shape>;
}

pub(crate) use private::{NoArgs, Sealed};

#[allow(unreachable_pub, reason = "named by the public trait, but not by users")]
mod private {
    use super::{Deserialize, JsonSchema};

    pub struct Sealed;
    pub struct NoParameters;
    pub struct ContextOnly;
    pub struct ArgsOnly;

    #[derive(Deserialize, JsonSchema)]
    pub struct NoArgs {}
}

impl<S, F, Fut> Handler<S, private::NoParameters> for F
where
    F: Fn() -> Fut + Send + Sync + 'static,
    Fut: Future + Send,
{
    type Args = NoArgs;
    type Output = Fut::Output;

    fn call(
        &self,
        _: &Context,
        _: NoArgs,
        _: Sealed,
    ) -> impl Future<Output = Fut::Output> + Send + use<S, F, Fut> {
        self()
    }
}

impl<S, F, Fut> Handler<S, private::ContextOnly> for F
where
    F: Fn(Context<S>) -> Fut + Send + Sync + 'static,
    Fut: Future + Send,
{
    type Args = NoArgs;
    type Output = Fut::Output;

    fn call(
        &self,
        cx: &Context,
        _: NoArgs,
        _: Sealed,
    ) -> impl Future<Output = Fut::Output> + Send + use<S, F, Fut> {
        self(cx.retyped())
    }
}

impl<S, F, Fut, A> Handler<S, (private::ArgsOnly, A)> for F
where
    F: Fn(A) -> Fut + Send + Sync + 'static,
    Fut: Future + Send,
    A: DeserializeOwned,
{
    type Args = A;
    type Output = Fut::Output;

    fn call(
        &self,
        _: &Context,
        args: A,
        _: Sealed,
    ) -> impl Future<Output = Fut::Output> + Send + use<S, F, Fut, A> {
        self(args)
    }
}

impl<S, F, Fut, A> Handler<S, (private::ContextOnly, A)> for F
where
    F: Fn(Context<S>, A) -> Fut + Send + Sync + 'static,
    Fut: Future + Send,
{
    type Args = A;
    type Output = Fut::Output;

    fn call(
        &self,
        cx: &Context,
        args: A,
        _: Sealed,
    ) -> impl Future<Output = Fut::Output> + Send + use<S, F, Fut, A> {
        self(cx.retyped(), args)
    }
}

/// The arguments of a tool, a prompt or a resource template: any type that derives `Deserialize`
/// and `JsonSchema`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a handler's arguments",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to `{Self}`"
)]
pub trait Arguments: DeserializeOwned + JsonSchema + 'static {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema + 'static> Arguments for T {}

/// A handler whose types have been erased.
pub(crate) type Erased<In, Out> =
    Box<dyn Fn(&Context, In) -> crate::BoxFuture<'static, crate::Result<Out>> + Send + Sync>;

/// Erases a handler that takes typed arguments and returns a `Result`.
pub(crate) fn erase<S: 'static, M: 'static, H, T: 'static>(handler: H) -> Erased<H::Args, T>
where
    H: Handler<S, M, Output = crate::Result<T>>,
{
    Box::new(move |cx, args| Box::pin(handler.call(cx, args, Sealed)))
}
