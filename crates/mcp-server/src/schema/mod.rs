//! JSON Schemas: deriving them from Rust types, and holding values to them.

mod choices;
mod derive;
mod form;
mod problems;
mod strings;
mod tagged;
mod typed;
mod validate;

pub(crate) use derive::{input_schema, output_schema};
pub(crate) use form::form_schema;
pub(crate) use strings::from_strings;
pub(crate) use typed::typed;
pub(crate) use validate::Validator;
