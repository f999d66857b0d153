//! Elicitation, which gained URLs, titled choices and multiple choices in 2025-11-25.

use std::collections::BTreeMap;
use std::mem::take;

use mcp_types::{
    ElicitRequestFormParams, ElicitRequestParams, ElicitResult, LegacyTitledEnumSchema,
    PrimitiveSchemaDefinition as Field, RequestedSchema, StringSchema,
};
use serde_json::Value;

use super::Downgrade;
use super::content::fingerprint;
use crate::Revision;

impl Downgrade for ElicitRequestParams {
    fn downgrade(&mut self, revision: Revision) {
        match self {
            _ if revision.is_modern() => {}
            Self::Url(page) if revision >= Revision::V2025_11_25 => {
                page.elicitation_id.get_or_insert_with(|| fingerprint(&page.url));
            }
            Self::Url(page) => {
                let message = format!("{}\n{}", page.message, page.url);
                let no_fields = RequestedSchema::new(BTreeMap::new());
                *self = ElicitRequestFormParams::new(message, no_fields).into();
            }
            Self::Form(form) => {
                if revision < Revision::V2025_11_25 {
                    form.extra.remove("mode");
                    form.requested_schema.schema = None;
                }
                for field in form.requested_schema.properties.values_mut() {
                    field.downgrade(revision);
                }
            }
            _ => {}
        }
    }
}

impl Downgrade for Field {
    fn downgrade(&mut self, revision: Revision) {
        let choices = multiple_choice(self).map(|choices| {
            let label = |(value, title): (&str, &str)| {
                if value == title { value.to_owned() } else { format!("{value} ({title})") }
            };
            choices.into_iter().map(label).collect::<Vec<_>>().join(", ")
        });
        match (&mut *self, choices) {
            _ if revision.is_modern() => {}
            (Self::Other(_), _) => *self = text_field(self, None).into(),
            _ if revision >= Revision::V2025_11_25 => {}
            (_, Some(choices)) => {
                let hint = format!("Any of these, with commas between them: {choices}");
                *self = text_field(self, Some(hint)).into();
            }
            (Self::TitledSingleSelect(field), _) => {
                let options = take(&mut field.one_of).into_iter();
                let (values, titles) = options.map(|option| (option.value, option.title)).unzip();
                let mut legacy = LegacyTitledEnumSchema::new(values).with_enum_names(titles);
                legacy.title = field.title.take();
                legacy.description = field.description.take();
                legacy.default = field.default.take();
                *self = legacy.into();
            }
            _ => {}
        }
    }
}

/// The values and titles of a multiple choice.
fn multiple_choice(field: &Field) -> Option<Vec<(&str, &str)>> {
    match field {
        Field::UntitledMultiSelect(field) => {
            Some(field.items.values.iter().map(|value| (&**value, &**value)).collect())
        }
        Field::TitledMultiSelect(field) => {
            Some(field.items.any_of.iter().map(|option| (&*option.value, &*option.title)).collect())
        }
        _ => None,
    }
}

/// A text field that stands in for a field of any kind.
fn text_field(field: &Field, hint: Option<String>) -> StringSchema {
    let field = serde_json::to_value(field).unwrap_or_default();
    let text = |keyword: &str| field[keyword].as_str().map(str::to_owned);
    let lines: Vec<_> = text("description").into_iter().chain(hint).collect();
    let mut stand_in = StringSchema::new();
    stand_in.title = text("title");
    stand_in.description = (!lines.is_empty()).then(|| lines.join("\n"));
    stand_in.default = field["default"].as_array().map(|values| join(values)).or(text("default"));
    stand_in
}

fn join(values: &[Value]) -> String {
    let words = values.iter().map(|value| value.as_str().map_or(value.to_string(), str::to_owned));
    words.collect::<Vec<_>>().join(", ")
}

impl Downgrade for ElicitResult {
    fn downgrade(&mut self, revision: Revision) {
        if revision >= Revision::V2025_11_25 {
            return;
        }
        for value in self.content.iter_mut().flat_map(|content| content.values_mut()) {
            if let Value::Array(values) = value {
                *value = join(values).into();
            }
        }
    }
}

/// Turns the answer to a downgraded form into an answer to the original `form`.
///
/// 2025-06-18 has no multiple choice, so its users type their choices with commas between them.
/// This makes a list of that text. Call it before validating the answer: a word that is neither a
/// value nor a title is kept, for the validation to refuse.
pub fn restore_answer(form: &RequestedSchema, answer: &mut ElicitResult) {
    for (name, value) in answer.content.iter_mut().flatten() {
        if let Some(text) = value.as_str()
            && let Some(choices) = form.properties.get(name).and_then(multiple_choice)
        {
            *value = split(text, &choices).into();
        }
    }
}

fn split(mut text: &str, choices: &[(&str, &str)]) -> Vec<String> {
    let mut chosen = Vec::new();
    loop {
        text = text.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
        if text.is_empty() {
            return chosen;
        }
        // Each word becomes a value, after the limit on values was checked. The rest stays whole.
        if chosen.len() > choices.len() + 1000 {
            chosen.push(text.to_owned());
            return chosen;
        }
        // A value or a title may hold a comma itself, so the longest that fits is taken.
        let fits = |word: &str| {
            let rest = text.strip_prefix(word).map(str::trim_start);
            !word.is_empty() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(','))
        };
        let titles = choices.iter().map(|&(value, title)| (title, value));
        let words = titles.chain(choices.iter().map(|&(value, _)| (value, value)));
        let known = words.filter(|(word, _)| fits(word)).max_by_key(|(word, _)| word.len());
        let (word, value) = known.unwrap_or_else(|| {
            let word = text.split_once(',').map_or(text, |(word, _)| word);
            (word, word.trim_end())
        });
        chosen.push(value.to_owned());
        text = &text[word.len()..];
    }
}
