//! Submits a form as a browser would.

mod controls;
mod encode;
#[cfg(test)]
mod tests;

use encoding_rs::Encoding;
use serde::Deserialize;

pub use self::encode::{Enctype, FormSubmission, encode};
use super::names::tag;
use super::{Bindings, Budget, Error, Hit, Page, Queries, Tree};

#[derive(Clone, Debug)]
pub struct FormField {
    pub name: String,
    pub value: FormContent,
}

#[derive(Clone, Debug)]
pub enum FormContent {
    Text(String),
    File { name: String, media_type: String, bytes: Vec<u8> },
}

/// A spider's choices for a form, beyond the values of its fields. The JSON form is part of the plugin interface.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FormChoices {
    /// The CSS selector of the button to click, instead of the first. An empty one clicks none.
    click: Option<String>,
    /// The names of fields that are not to be sent.
    without: Vec<String>,
}

/// Returns the request that submits the form that `hit` is or belongs to. Each of `given` is sent instead
/// of the form's own fields of its name.
pub fn submit(
    page: &Page,
    tree: &Tree,
    hit: Hit,
    given: Vec<FormField>,
    choices: &FormChoices,
    queries: &Queries,
    budget: &Budget,
) -> Result<FormSubmission, Error> {
    let owners = controls::Owners::of(tree);
    let form = if tree.node(hit.node).name == tag::FORM { Some(hit.node) } else { owners.form_of(hit.node) };
    let form = form.ok_or_else(|| {
        Error::invalid(format_args!("the <{}> that was selected is not a form or part of one", tree.name(hit.node)))
    })?;
    let controls = owners.controls_of(form, budget)?;
    let mut buttons = controls.iter().copied().filter(|&id| controls::submits(tree, id));
    let button =
        match choices.click.as_deref() {
            None => buttons.next(),
            Some("") => None,
            Some(query) => {
                let hits = queries.css(query, &Bindings::default(), tree, Hit::DOCUMENT, budget)?;
                let found = buttons.find(|&id| hits.binary_search(&Hit::node(id)).is_ok());
                Some(found.ok_or_else(|| {
                    Error::invalid(format_args!("the form has no submit button that matches `{query}`"))
                })?)
            }
        };

    // The button's `formaction`, `formmethod` and `formenctype` beat the form's own.
    let setting = |name: &str| {
        button
            .and_then(|id| tree.attribute(id, &format!("form{name}")))
            .or_else(|| tree.attribute(form, name))
            .unwrap_or_default()
    };
    let accepted = tree.attribute(form, "accept-charset").unwrap_or_default();
    let accepted = accepted.split([' ', ',']).find_map(|label| Encoding::for_label(label.as_bytes()));
    let encoding = accepted.unwrap_or(page.encoding()).output_encoding();

    let mut fields = controls::fields(tree, &controls, button, encoding, budget)?;
    let mut by_name = foldhash::HashMap::<String, Vec<FormField>>::default();
    given.iter().for_each(|field| by_name.entry(field.name.clone()).or_default().push(field.clone()));
    by_name.extend(choices.without.iter().map(|name| (name.clone(), Vec::new())));
    fields.extend(given);
    let fields: Vec<_> = fields
        .into_iter()
        .flat_map(|field| by_name.get_mut(&field.name).map_or_else(|| vec![field], std::mem::take))
        .collect();

    let action = setting("action");
    let url = if action.trim().is_empty() { page.response.url().clone() } else { page.resolve(&action, budget)? };
    let enctype = match setting("enctype").to_ascii_lowercase().as_str() {
        "multipart/form-data" => Enctype::Multipart,
        "text/plain" => Enctype::Plain,
        _ => Enctype::UrlEncoded,
    };
    Ok(encode(url, setting("method").eq_ignore_ascii_case("post").then_some(enctype), &fields, encoding))
}
