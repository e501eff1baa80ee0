//! XML: an `item` element for each item, and in it an element for each field.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::text::{Reopened, Syntax};
use crate::model::Item;

pub const XML: Syntax = Syntax {
    opener: "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<items>",
    before_first: "\n",
    before_next: "\n",
    closer: "\n</items>\n",
    write,
    reopen: |_, start, end| {
        let first_line = String::from_utf8_lossy(start).to_ascii_lowercase();
        let declaration = first_line.split("?>").next().filter(|text| text.starts_with("<?xml")).unwrap_or_default();
        ensure!(!declaration.contains("encoding") || declaration.contains("utf-8"), "it is not in UTF-8");
        let open = end.trim_ascii_end().strip_suffix(b"</items>").context("it does not end in </items>")?;
        Ok(Reopened { kept: open.trim_ascii_end().len(), has_items: true })
    },
};

/// The XML that Scrapy writes has no line break at its end.
pub const SCRAPY_XML: Syntax = Syntax { closer: "\n</items>", ..XML };

/// Returns the item that is written as this `item` element, if that is whole.
pub fn verbatim(element: &str) -> Option<Item> {
    (element.starts_with("<item>") && element.ends_with("</item>")).then(|| Item::of_text(element))
}

/// Returns whether a character is one that XML 1.0 cannot write.
fn is_forbidden(c: char) -> bool {
    c < ' ' && !matches!(c, '\t' | '\n' | '\r') || matches!(c, '\u{FFFE}' | '\u{FFFF}')
}

fn as_json(value: &Value) -> String {
    value.to_string().replace('\u{FFFE}', "\\ufffe").replace('\u{FFFF}', "\\uffff")
}

fn escaped(text: &str) -> String {
    htmlize::escape_text(text).replace('\r', "&#13;")
}

fn is_name(name: &str) -> bool {
    let is_letter = |c: char| {
        c.is_ascii_alphabetic()
            || c == '_'
            || matches!(c, 'À'..='Ö' | 'Ø'..='ö' | 'ø'..='ÿ' | 'А'..='я' | '\u{4E00}'..='\u{9FA5}')
    };
    name.starts_with(is_letter) && name.chars().all(|c| is_letter(c) || c.is_ascii_digit() || c == '-' || c == '.')
}

/// Writes an item. A field whose name cannot be an element's is a `field` with a `name`. A value that cannot be
/// plain text is marked `type="json"`.
fn write(item: &Item, out: &mut String) {
    if let Some(element) = item.text() {
        return out.push_str(element);
    }
    out.push_str("<item>");
    for (name, value) in item.fields() {
        let tag = if is_name(&name) { name.as_str() } else { "field" };
        out.extend(["<", tag]);
        if tag != name {
            let name = if name.contains(is_forbidden) { as_json(&name.as_str().into()) } else { name.clone() };
            out.extend([
                " name=\"",
                &escaped(&name).replace('"', "&quot;").replace('\n', "&#10;").replace('\t', "&#9;"),
                "\"",
            ]);
        }
        match &value {
            Value::Null => out.push_str(" type=\"null\">"),
            Value::String(text) if !text.contains(is_forbidden) => out.extend([">", &escaped(text)]),
            Value::Number(_) | Value::Bool(_) => out.extend([">", &value.to_string()]),
            _ => out.extend([" type=\"json\">", &escaped(&as_json(&value))]),
        }
        out.extend(["</", tag, ">"]);
    }
    out.push_str("</item>");
}
