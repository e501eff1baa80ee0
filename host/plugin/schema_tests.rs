//! These tests hold the host and each SDK to `wit/plugin.schema.json`, field by field.
//!
//! A Rust type is asked for its fields through serde. The Python and JavaScript SDKs are run against
//! a stand-in for the host, in `tests/schema`, which notes each field that they read or write.

#[allow(dead_code, reason = "only the fields' names and types are used here")]
#[path = "../../guest-sdk/rust/src/messages.rs"]
mod sdk;

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::LazyLock;

use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value, json};

use super::manifest::{Argument, Details};
use super::messages::{
    Amendments, FailureView, HookAnswer, HookInput, ReplyView, RequestView, ResponseDetails, UrlAttributes,
};
use crate::document::{Bindings, Budget, CsvLayout, Extractor, FormChoices, Page, PageArticle, Rule};
use crate::model::Options;

static SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let text = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/wit/plugin.schema.json")).unwrap();
    serde_json::from_str(&text).unwrap()
});

/// A stand-in gives this value to a field that the SDK names and would leave out.
const UNSET: &str = "$unset";

fn members(object: &Value) -> &Map<String, Value> {
    object.as_object().unwrap()
}

fn definition(message: &str) -> &'static Value {
    SCHEMA["$defs"].get(message).unwrap_or_else(|| panic!("the schema has no message {message}"))
}

/// Returns the message that a field holds, alone or in a list.
fn nested_message(field: &Value) -> Option<&str> {
    let inner = || nested_message(field.get("items").or(field["anyOf"].get(0))?);
    field["$ref"].as_str().and_then(|path| path.strip_prefix("#/$defs/")).or_else(inner)
}

/// Makes a value that has every field. `tag` names a further key, which gives each message's name.
fn sample(schema: &Value, tag: Option<&str>) -> Value {
    if let Some(message) = schema["$ref"].as_str().and(nested_message(schema)) {
        return sample_of(message, tag);
    }
    if let Some(example) = schema["examples"].get(0) {
        return example.clone();
    }
    if let Some(first) = schema["anyOf"].get(0) {
        return sample(first, tag);
    }
    match schema["type"].get(0).unwrap_or(&schema["type"]).as_str() {
        Some("string") => json!("a"),
        Some("integer") => json!(200),
        Some("number") => json!(0.5),
        Some("boolean") => json!(true),
        Some("array") => vec![sample(&schema["items"], tag); schema["minItems"].as_u64().unwrap_or(1) as usize].into(),
        _ => schema["enum"].get(0).cloned().unwrap_or(json!({})),
    }
}

fn sample_of(message: &str, tag: Option<&str>) -> Value {
    let fields = members(&definition(message)["properties"]).iter().map(|(name, field)| (&**name, sample(field, tag)));
    fields.chain(tag.map(|tag| (tag, message.into()))).collect()
}

/// A field probe is a deserializer that only notes which fields a struct asks for.
struct FieldProbe<'a>(&'a mut &'static [&'static str]);

impl<'de> Deserializer<'de> for FieldProbe<'_> {
    type Error = de::value::Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Self::Error> {
        Err(de::Error::custom("a probe has no data"))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        *self.0 = fields;
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}

/// A survey gathers the fields that the host or one SDK has of each message.
#[derive(Default)]
struct Survey {
    /// One message may be spelled in several places, and each must have all of its fields.
    spellings: Vec<(String, BTreeSet<String>)>,
    problems: Vec<String>,
}

impl Survey {
    fn add(&mut self, message: &str, fields: impl IntoIterator<Item: ToString>) {
        self.spellings.push((message.into(), fields.into_iter().map(|field| field.to_string()).collect()));
    }

    /// Adds a type's fields, and tries whether they take the values that the schema describes.
    fn add_type<T: Deserialize<'static>>(&mut self, message: &str) {
        let mut fields = &[][..];
        _ = T::deserialize(FieldProbe(&mut fields));
        self.add(message, fields);
        if let Err(error) = serde_json::from_str::<T>(sample_of(message, None).to_string().leak()) {
            self.problems.push(format!("{} does not fit {message}: {error}", std::any::type_name::<T>()));
        }
    }

    /// Runs an SDK against its stand-in for the host.
    fn of_script(interpreter: &str, script: &str) -> Self {
        #[derive(Deserialize)]
        struct ScriptReport {
            /// Each list holds the fields that the SDK read, or that its types declare.
            read: Vec<(String, Vec<String>)>,
            wrote: Vec<(String, Value)>,
        }
        let from_host = members(&SCHEMA["$defs"]).iter().filter(|(_, message)| message["x-written-by"] == "host");
        let samples: Value = from_host.map(|(name, _)| (name, sample_of(name, Some("$message")).to_string())).collect();
        let run = Command::new(interpreter)
            .args([script, &samples.to_string()])
            .current_dir(env!("CARGO_MANIFEST_DIR"))
            .env("PYTHONDONTWRITEBYTECODE", "1")
            .output()
            .unwrap_or_else(|error| panic!("this test needs {interpreter}: {error}"));
        assert!(run.status.success(), "{script} failed:\n{}", String::from_utf8_lossy(&run.stderr));
        let report: ScriptReport = serde_json::from_slice(&run.stdout).unwrap();

        let (mut compiler, mut schemas) = (boon::Compiler::new(), boon::Schemas::new());
        compiler.add_resource("urn:wasmcrawl:plugin", SCHEMA.clone()).unwrap();
        let (mut survey, mut written) = (Self::default(), BTreeMap::new());
        for (message, mut value) in report.wrote {
            note_written(&message, &mut value, &mut written);
            let schema = compiler.compile(&format!("urn:wasmcrawl:plugin#/$defs/{message}"), &mut schemas).unwrap();
            survey.problems.extend(schemas.validate(&value, schema).err().map(|error| format!("{error}")));
        }
        report.read.into_iter().for_each(|(message, fields)| survey.add(&message, fields));
        survey.spellings.extend(written);
        survey
    }

    /// `side` is "host", or an SDK's name as `x-not-in` has it.
    fn assert_matches_schema(mut self, side: &str) {
        let has = |part: &Value| !part["x-not-in"].as_array().is_some_and(|sides| sides.contains(&side.into()));
        for (message, _) in members(&SCHEMA["$defs"]).iter().filter(|(_, message)| has(message)) {
            if !self.spellings.iter().any(|(found, _)| found == message) {
                self.problems.push(format!("it lacks the message {message}"));
            }
        }
        for (message, found) in &self.spellings {
            let fields = members(&definition(message)["properties"]).iter();
            let wanted: BTreeSet<_> = fields
                .filter(|(_, field)| has(definition(message)) && has(field))
                .map(|(name, _)| name.clone())
                .collect();
            self.problems.extend(wanted.difference(found).map(|field| format!("it lacks {message}.{field}")));
            self.problems
                .extend(found.difference(&wanted).map(|field| format!("the schema gives it no {message}.{field}")));
        }
        assert!(
            self.problems.is_empty(),
            "{side} differs from wit/plugin.schema.json; see docs/plugin-interface.md:\n{}",
            self.problems.join("\n")
        );
    }
}

/// Notes the fields of a message and of those within it, and takes out those that are unset.
///
/// An unset field does not show that the SDK can write it, so it counts only if the schema lacks it.
fn note_written(message: &str, value: &mut Value, written: &mut BTreeMap<String, BTreeSet<String>>) {
    let fields = &definition(message)["properties"];
    if let Some(list) = value.as_array_mut() {
        list.iter_mut().for_each(|element| note_written(message, element, written));
    } else if let Some(object) = value.as_object_mut() {
        object.retain(|name, value| value != UNSET || fields.get(name).is_none());
        written.entry(message.into()).or_default().extend(object.keys().cloned());
        for (name, value) in object {
            nested_message(&fields[name]).into_iter().for_each(|nested| note_written(nested, value, written));
        }
    }
}

#[test]
fn the_host_has_the_fields_of_the_schema() {
    let mut survey = Survey::default();
    survey.add_type::<Options>("request-options");
    // A job keeps these among the options, but a plugin passes the body beside them, and the host sets the others.
    survey.spellings[0].1.retain(|name| !["body", "as_in_scrapy", "is_for_hop"].contains(&name.as_str()));
    survey.add_type::<Details>("manifest-details");
    survey.add_type::<Argument>("argument");
    survey.add_type::<super::ListedSpider>("listed-spider");
    survey.add_type::<Amendments>("amendments");
    survey.add("amendments", Amendments::FIELDS);
    survey.add_type::<Rule>("rule");
    survey.add_type::<Bindings>("xpath-bindings");
    survey.add_type::<CsvLayout>("csv-layout");
    survey.add_type::<FormChoices>("form-choices");
    survey.add_type::<ResponseDetails>("response-details");
    survey.add_type::<UrlAttributes>("url-attributes");
    survey.add_type::<FailureView>("failure");
    survey.add_type::<HookInput>("hook-input");
    survey.add_type::<RequestView>("hook-request");
    survey.add_type::<HookAnswer>("hook-answer");
    survey.add_type::<RequestView>("changed-request");
    survey.add_type::<ReplyView>("reply");
    let entries = Extractor::new(Budget::ample()).sitemap(&Page::of("http://a.example/")).unwrap();
    survey.add("sitemap-entry", members(&json!(entries[0])).keys());
    survey.add("article", members(&json!(PageArticle { url: "a", article: &Default::default() })).keys());
    survey.assert_matches_schema("host");
}

#[test]
fn the_rust_sdk_has_the_fields_of_the_schema() {
    let mut survey = Survey::default();
    survey.add_type::<sdk::ManifestDetails>("manifest-details");
    survey.add_type::<sdk::Argument>("argument");
    survey.add_type::<sdk::Rule>("rule");
    survey.add_type::<sdk::Options>("request-options");
    survey.add_type::<sdk::XPathBindings>("xpath-bindings");
    survey.add_type::<sdk::CsvLayout>("csv-layout");
    survey.add_type::<sdk::FormChoices>("form-choices");
    survey.add_type::<sdk::ResponseDetails>("response-details");
    survey.add_type::<sdk::SitemapEntry>("sitemap-entry");
    survey.add_type::<sdk::Article>("article");
    survey.add_type::<sdk::FailureView>("failure");
    survey.add_type::<sdk::HookInput>("hook-input");
    survey.add_type::<sdk::Outgoing>("hook-request");
    survey.add_type::<sdk::HookAnswer>("hook-answer");
    survey.add_type::<sdk::Outgoing>("changed-request");
    survey.add_type::<sdk::Reply>("reply");
    survey.assert_matches_schema("rust");
}

#[test]
fn the_python_sdk_has_the_fields_of_the_schema() {
    let python = crate::os::PYTHON;
    Survey::of_script(python, "tests/schema/python_sdk.py").assert_matches_schema("python");
}

#[test]
fn the_javascript_sdk_has_the_fields_of_the_schema() {
    Survey::of_script("node", "tests/schema/js_sdk.mjs").assert_matches_schema("js");
}
