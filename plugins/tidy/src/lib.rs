//! A pipeline that closes up the white space in some fields, and drops an item that lacks others.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Tidy {
    fields: Vec<String>,
    required: Vec<String>,
}

#[component]
impl Component for Tidy {
    const NAME: &str = "tidy";
    const SETTINGS: &[Argument] = &[Argument::with_default("fields", "title"), Argument::with_default("required", "")];
    const STATELESS: bool = true;

    fn init(&mut self) -> Result<bool> {
        (self.fields, self.required) = (setting("fields")?, setting("required")?);
        Ok(!self.fields.is_empty() || !self.required.is_empty())
    }

    fn process_item(&mut self, item: &mut Item) -> Result<Verdict> {
        for field in &self.fields {
            let Some(text) = item.get::<String>(field)? else { continue };
            let tidied = text.split_whitespace().collect::<Vec<_>>().join(" ");
            if tidied != text {
                item.set(field, tidied)?;
                count("changed", 1);
            }
        }
        for field in &self.required {
            if item.get::<Value>(field)?.is_none_or(|value| value == "") {
                return Ok(Verdict::Drop(format!("it has no {field}")));
            }
        }
        Ok(Verdict::Keep)
    }
}
