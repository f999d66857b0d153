//! The part of JSON Schema that describes an elicitation form.

// Written by `cargo xtask codegen`. To change it, edit the files in `spec/`.

use std::collections::BTreeMap;

use crate::JsonObject;

/// A form: an object whose fields do not nest.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RequestedSchema {
    /// The fields, by name.
    pub properties: BTreeMap<String, PrimitiveSchemaDefinition>,
    /// The names of the fields that must be filled in.
    pub required: Option<Vec<String>>,
    /// The URI of the JSON Schema dialect.
    pub schema: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl RequestedSchema {
    /// Creates one from its required fields.
    pub fn new(properties: BTreeMap<String, PrimitiveSchemaDefinition>) -> Self {
        Self { properties, required: None, schema: None, extra: JsonObject::new() }
    }

    setters! {
        with_required(required: Vec<String>),
        with_schema(schema: impl Into<String>),
    }
}

object! {
    RequestedSchema where "type" = "object" {
        properties: Required = "properties",
        required: Optional = "required",
        schema: Optional = "$schema",
    }
}

/// One field of a form.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum PrimitiveSchemaDefinition {
    /// A text field.
    String(StringSchema),
    /// A number field.
    Number(NumberSchema),
    /// A yes-or-no field.
    Boolean(BooleanSchema),
    /// A choice of one value, each shown as it is.
    UntitledSingleSelect(UntitledSingleSelectEnumSchema),
    /// A choice of one value, each shown by its title.
    TitledSingleSelect(TitledSingleSelectEnumSchema),
    /// A choice of several values, each shown as it is.
    UntitledMultiSelect(UntitledMultiSelectEnumSchema),
    /// A choice of several values, each shown by its title.
    TitledMultiSelect(TitledMultiSelectEnumSchema),
    /// A choice of one titled value, as 2025-06-18 writes it.
    LegacyTitled(LegacyTitledEnumSchema),
    /// A kind that this release does not know, as it was sent.
    Other(JsonObject),
}

one_of! {
    PrimitiveSchemaDefinition by shape primitive_schema_definition {
        String(StringSchema),
        Number(NumberSchema),
        Boolean(BooleanSchema),
        UntitledSingleSelect(UntitledSingleSelectEnumSchema),
        TitledSingleSelect(TitledSingleSelectEnumSchema),
        UntitledMultiSelect(UntitledMultiSelectEnumSchema),
        TitledMultiSelect(TitledMultiSelectEnumSchema),
        LegacyTitled(LegacyTitledEnumSchema),
    }
}

/// A text field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct StringSchema {
    /// Help for the user.
    pub description: Option<String>,
    /// The fewest characters.
    pub min_length: Option<i64>,
    /// The most characters.
    pub max_length: Option<i64>,
    /// The kind of text.
    pub format: Option<StringFormat>,
    /// The text to start with.
    pub default: Option<String>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl StringSchema {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_description(description: impl Into<String>),
        with_min_length(min_length: i64),
        with_max_length(max_length: i64),
        with_format(format: StringFormat),
        with_default(default: impl Into<String>),
        with_title(title: impl Into<String>),
    }
}

object! {
    StringSchema where "type" = "string" {
        description: Optional = "description",
        min_length: OptionalNumber = "minLength",
        max_length: OptionalNumber = "maxLength",
        format: Optional = "format",
        default: Optional = "default",
        title: Optional = "title",
    }
}

/// The kind of text that a field takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum StringFormat {
    /// An email address.
    Email,
    /// A URI.
    Uri,
    /// An RFC 3339 date.
    Date,
    /// An RFC 3339 date and time.
    DateTime,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open StringFormat {
        Email = "email",
        Uri = "uri",
        Date = "date",
        DateTime = "date-time",
    }
}

/// A number field.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NumberSchema {
    /// Whether it takes fractions.
    pub kind: NumberKind,
    /// Help for the user.
    pub description: Option<String>,
    /// The least value.
    pub minimum: Option<f64>,
    /// The greatest value.
    pub maximum: Option<f64>,
    /// The value to start with.
    pub default: Option<f64>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl NumberSchema {
    /// Creates one from its required fields.
    pub fn new(kind: NumberKind) -> Self {
        Self {
            kind,
            description: None,
            minimum: None,
            maximum: None,
            default: None,
            title: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_minimum(minimum: f64),
        with_maximum(maximum: f64),
        with_default(default: f64),
        with_title(title: impl Into<String>),
    }
}

object! {
    NumberSchema {
        kind: Required = "type",
        description: Optional = "description",
        minimum: OptionalNumber = "minimum",
        maximum: OptionalNumber = "maximum",
        default: OptionalNumber = "default",
        title: Optional = "title",
    }
}

/// The numbers that a field takes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum NumberKind {
    /// Whole numbers.
    Integer,
    /// Any number.
    Number,
    /// A value that this release does not know.
    Other(String),
}

words! {
    open NumberKind {
        Integer = "integer",
        Number = "number",
    }
}

/// A yes-or-no field.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct BooleanSchema {
    /// Help for the user.
    pub description: Option<String>,
    /// The value to start with.
    pub default: Option<bool>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl BooleanSchema {
    /// Creates one with no field set.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        with_description(description: impl Into<String>),
        with_default(default: bool),
        with_title(title: impl Into<String>),
    }
}

object! {
    BooleanSchema where "type" = "boolean" {
        description: Optional = "description",
        default: Optional = "default",
        title: Optional = "title",
    }
}

/// A choice of one value, each shown as it is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UntitledSingleSelectEnumSchema {
    /// The values.
    pub values: Vec<String>,
    /// Help for the user.
    pub description: Option<String>,
    /// The value chosen at first.
    pub default: Option<String>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl UntitledSingleSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(values: Vec<String>) -> Self {
        Self { values, description: None, default: None, title: None, extra: JsonObject::new() }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_default(default: impl Into<String>),
        with_title(title: impl Into<String>),
    }
}

object! {
    UntitledSingleSelectEnumSchema where "type" = "string" {
        values: Required = "enum",
        description: Optional = "description",
        default: Optional = "default",
        title: Optional = "title",
    }
}

/// A choice of one value, each shown by its title.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TitledSingleSelectEnumSchema {
    /// The values and their titles.
    pub one_of: Vec<EnumOption>,
    /// Help for the user.
    pub description: Option<String>,
    /// The value chosen at first.
    pub default: Option<String>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl TitledSingleSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(one_of: Vec<EnumOption>) -> Self {
        Self { one_of, description: None, default: None, title: None, extra: JsonObject::new() }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_default(default: impl Into<String>),
        with_title(title: impl Into<String>),
    }
}

object! {
    TitledSingleSelectEnumSchema where "type" = "string" {
        one_of: Required = "oneOf",
        description: Optional = "description",
        default: Optional = "default",
        title: Optional = "title",
    }
}

/// A value that can be chosen, with its title.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct EnumOption {
    /// The value.
    pub value: String,
    /// A name to show to people.
    pub title: String,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl EnumOption {
    /// Creates one from its required fields.
    pub fn new(value: impl Into<String>, title: impl Into<String>) -> Self {
        Self { value: value.into(), title: title.into(), extra: JsonObject::new() }
    }
}

object! {
    EnumOption {
        value: Required = "const",
        title: Required = "title",
    }
}

/// A choice of several values, each shown as it is.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UntitledMultiSelectEnumSchema {
    /// The values.
    pub items: UntitledMultiSelectItems,
    /// Help for the user.
    pub description: Option<String>,
    /// The fewest to choose.
    pub min_items: Option<i64>,
    /// The most to choose.
    pub max_items: Option<i64>,
    /// The values chosen at first.
    pub default: Option<Vec<String>>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl UntitledMultiSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(items: UntitledMultiSelectItems) -> Self {
        Self {
            items,
            description: None,
            min_items: None,
            max_items: None,
            default: None,
            title: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_min_items(min_items: i64),
        with_max_items(max_items: i64),
        with_default(default: Vec<String>),
        with_title(title: impl Into<String>),
    }
}

object! {
    UntitledMultiSelectEnumSchema where "type" = "array" {
        items: Required = "items",
        description: Optional = "description",
        min_items: OptionalNumber = "minItems",
        max_items: OptionalNumber = "maxItems",
        default: Optional = "default",
        title: Optional = "title",
    }
}

/// The values of a multiple choice.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct UntitledMultiSelectItems {
    /// The values.
    pub values: Vec<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl UntitledMultiSelectItems {
    /// Creates one from its required fields.
    pub fn new(values: Vec<String>) -> Self {
        Self { values, extra: JsonObject::new() }
    }
}

object! {
    UntitledMultiSelectItems where "type" = "string" {
        values: Required = "enum",
    }
}

/// A choice of several values, each shown by its title.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TitledMultiSelectEnumSchema {
    /// The values and their titles.
    pub items: TitledMultiSelectItems,
    /// Help for the user.
    pub description: Option<String>,
    /// The fewest to choose.
    pub min_items: Option<i64>,
    /// The most to choose.
    pub max_items: Option<i64>,
    /// The values chosen at first.
    pub default: Option<Vec<String>>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl TitledMultiSelectEnumSchema {
    /// Creates one from its required fields.
    pub fn new(items: TitledMultiSelectItems) -> Self {
        Self {
            items,
            description: None,
            min_items: None,
            max_items: None,
            default: None,
            title: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_description(description: impl Into<String>),
        with_min_items(min_items: i64),
        with_max_items(max_items: i64),
        with_default(default: Vec<String>),
        with_title(title: impl Into<String>),
    }
}

object! {
    TitledMultiSelectEnumSchema where "type" = "array" {
        items: Required = "items",
        description: Optional = "description",
        min_items: OptionalNumber = "minItems",
        max_items: OptionalNumber = "maxItems",
        default: Optional = "default",
        title: Optional = "title",
    }
}

/// The titled values of a multiple choice.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TitledMultiSelectItems {
    /// The values and their titles.
    pub any_of: Vec<EnumOption>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl TitledMultiSelectItems {
    /// Creates one from its required fields.
    pub fn new(any_of: Vec<EnumOption>) -> Self {
        Self { any_of, extra: JsonObject::new() }
    }
}

object! {
    TitledMultiSelectItems {
        any_of: Required = "anyOf",
    }
}

/// A choice of one titled value, as 2025-06-18 writes it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LegacyTitledEnumSchema {
    /// The values.
    pub values: Vec<String>,
    /// Their titles, in the same order.
    pub enum_names: Option<Vec<String>>,
    /// Help for the user.
    pub description: Option<String>,
    /// The value chosen at first.
    pub default: Option<String>,
    /// A name to show to people.
    pub title: Option<String>,
    /// Keys that this release does not know.
    pub extra: JsonObject,
}

impl LegacyTitledEnumSchema {
    /// Creates one from its required fields.
    pub fn new(values: Vec<String>) -> Self {
        Self {
            values,
            enum_names: None,
            description: None,
            default: None,
            title: None,
            extra: JsonObject::new(),
        }
    }

    setters! {
        with_enum_names(enum_names: Vec<String>),
        with_description(description: impl Into<String>),
        with_default(default: impl Into<String>),
        with_title(title: impl Into<String>),
    }
}

object! {
    LegacyTitledEnumSchema where "type" = "string" {
        values: Required = "enum",
        enum_names: Optional = "enumNames",
        description: Optional = "description",
        default: Optional = "default",
        title: Optional = "title",
    }
}
