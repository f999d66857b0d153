//! The macro with which an extension's types take the same form as the generated ones.

/// A struct with its constructor, setters and serde impls: `field: Type as Rule = "key"`.
macro_rules! record {
    (
        $(#[$attribute:meta])*
        $name:ident {
            $($(#[$doc:meta])* $field:ident: $type:ty as $rule:ident = $key:literal,)*
        } optional {
            $($(#[$odoc:meta])* $ofield:ident, $with:ident: $otype:ty as $orule:ident = $okey:literal,)*
        }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)*
            $($(#[$odoc])* pub $ofield: Option<$otype>,)*
            /// Keys that this release does not know.
            pub extra: $crate::JsonObject,
        }

        impl $name {
            /// Creates one with no optional field set.
            pub fn new($($field: impl Into<$type>),*) -> Self {
                Self { $($field: $field.into(),)* $($ofield: None,)* extra: Default::default() }
            }

            setters! { $($with($ofield: impl Into<$otype>),)* }
        }

        object! { $name { $($field: $rule = $key,)* $($ofield: $orule = $okey,)* } }
    };
}
