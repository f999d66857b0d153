//! One field of a form: how it is shown, and which answers it takes.

use std::fmt::Display;

use mcp_client::types::{
    EnumOption, NumberKind, PrimitiveSchemaDefinition as Schema, StringFormat,
};
use serde_json::{Number, Value, json};

use crate::arguments::typing::boolean;
use crate::show::text::one_line;

pub(super) struct Field<'a> {
    pub(super) name: &'a str,
    schema: &'a Schema,
    /// The schema as JSON, for the keywords that every kind of field has.
    keywords: Value,
    required: bool,
}

impl<'a> Field<'a> {
    pub(super) fn new(name: &'a str, schema: &'a Schema, required: bool) -> Self {
        Self { name, schema, keywords: json!(schema), required }
    }

    pub(super) fn introduction(&self) -> String {
        let description = self.keywords["description"].as_str().map(one_line);
        let choices = self.choices().into_iter().zip(1..);
        let choices = choices.map(|(choice, n)| format!("{n}) {}", one_line(&choice.title)));
        description.into_iter().chain(choices).map(|line| format!("  {line}\n")).collect()
    }

    pub(super) fn prompt(&self) -> String {
        let kind = match self.schema {
            Schema::String(text) => text.format.as_ref().map_or("text", StringFormat::as_str),
            Schema::Number(number) => number.kind.as_str(),
            Schema::Boolean(_) => "yes or no",
            Schema::UntitledMultiSelect(_) | Schema::TitledMultiSelect(_) => "several, with commas",
            Schema::Other(_) => "JSON",
            _ => "choose one",
        };
        let fallback = match self.keywords.get("default") {
            Some(default) => format!("; default {default}"),
            None if self.required => String::new(),
            None => "; optional".to_owned(),
        };
        format!("{} ({kind}{fallback}):", self.keywords["title"].as_str().unwrap_or(self.name))
    }

    /// The field's value, if it gets one, or what to type instead.
    pub(super) fn read(&self, text: &str) -> Result<Option<Value>, String> {
        if text.is_empty() {
            return match self.keywords.get("default") {
                None if self.required => Err("give an answer".into()),
                default => Ok(default.cloned()),
            };
        }
        Ok(Some(match self.schema {
            Schema::String(it) => {
                within(text.chars().count() as i64, it.min_length, it.max_length, " characters")?;
                it.format.as_ref().map_or(Ok(()), |format| check_format(format, text))?;
                text.into()
            }
            Schema::Number(it) => {
                let whole = text.parse().ok().and_then(Number::from_i128);
                let number = match it.kind {
                    NumberKind::Integer => whole.ok_or("type a whole number")?,
                    _ => whole
                        .or_else(|| Number::from_f64(text.parse().ok()?))
                        .ok_or("type a number such as 1.5")?,
                };
                within(number.as_f64().unwrap_or_default(), it.minimum, it.maximum, "")?;
                number.into()
            }
            Schema::Boolean(_) => boolean(text).ok_or("answer yes or no")?.into(),
            Schema::UntitledMultiSelect(it) => self.several(text, it.min_items, it.max_items)?,
            Schema::TitledMultiSelect(it) => self.several(text, it.min_items, it.max_items)?,
            Schema::Other(_) => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
            _ => self.choose(text)?.into(),
        }))
    }

    fn choices(&self) -> Vec<EnumOption> {
        let titled = |values: &[String], titles: &[String]| {
            let option = |(n, value)| EnumOption::new(value, titles.get(n).unwrap_or(value));
            values.iter().enumerate().map(option).collect()
        };
        match self.schema {
            Schema::UntitledSingleSelect(it) => titled(&it.values, &[]),
            Schema::UntitledMultiSelect(it) => titled(&it.items.values, &[]),
            Schema::LegacyTitled(it) => titled(&it.values, it.enum_names.as_deref().unwrap_or(&[])),
            Schema::TitledSingleSelect(it) => it.one_of.clone(),
            Schema::TitledMultiSelect(it) => it.items.any_of.clone(),
            _ => Vec::new(),
        }
    }

    /// What is shown comes first, since a choice may itself be a number.
    fn choose(&self, text: &str) -> Result<String, String> {
        let choices = self.choices();
        let choice = (choices.iter().find(|it| it.title == text))
            .or_else(|| choices.get(text.parse::<usize>().ok()?.checked_sub(1)?))
            .or_else(|| choices.iter().find(|it| it.value == text))
            .or_else(|| choices.iter().find(|it| it.title.eq_ignore_ascii_case(text)));
        Ok(choice.ok_or("type the name or the number of a choice")?.value.clone())
    }

    fn several(&self, text: &str, least: Option<i64>, most: Option<i64>) -> Result<Value, String> {
        let mut chosen = Vec::new();
        for part in text.split(',').map(str::trim).filter(|part| !part.is_empty()) {
            let value = self.choose(part)?;
            if !chosen.contains(&value) {
                chosen.push(value);
            }
        }
        within(chosen.len() as i64, least, most, " choices")?;
        Ok(chosen.into())
    }
}

fn within<T: PartialOrd + Display>(
    value: T,
    least: Option<T>,
    most: Option<T>,
    unit: &str,
) -> Result<(), String> {
    match (least, most) {
        (Some(least), _) if value < least => Err(format!("give at least {least}{unit}")),
        (_, Some(most)) if value > most => Err(format!("give at most {most}{unit}")),
        _ => Ok(()),
    }
}

/// Catches slips of the hand. The server has the last word.
fn check_format(format: &StringFormat, text: &str) -> Result<(), String> {
    let is_date = |date: &str| {
        let shape = date.chars().map(|c| if c.is_ascii_digit() { '0' } else { c });
        shape.eq("0000-00-00".chars())
    };
    let example = match format {
        StringFormat::Email if !text.contains('@') => "name@example.com",
        StringFormat::Uri if url::Url::parse(text).is_err() => "https://example.com/",
        StringFormat::Date if !is_date(text) => "2030-01-31",
        StringFormat::DateTime if !text.split_once('T').is_some_and(|(date, _)| is_date(date)) => {
            "2030-01-31T09:30:00Z"
        }
        _ => return Ok(()),
    };
    Err(format!("write it like {example}"))
}
