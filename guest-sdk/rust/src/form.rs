//! This module holds forms, and the bodies of requests.

use serde::Serialize;

use crate::imports::forms::{self, Field, Submission};
use crate::messages::{FormChoices, to_json};
use crate::{Context, Node, Request, Response, Result};

/// A form holds the fields that a request is to send, and the page's form that they go into if there is one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Form {
    node: Option<u64>,
    fields: Vec<Field>,
    multipart: bool,
    choices: FormChoices,
}

impl Response {
    /// Returns a request that submits a form as a browser would. The CSS query selects the form or one of
    /// its controls. [`field`](Request::field) types into it.
    #[track_caller]
    pub fn form(&self, query: &str) -> Result<Request> {
        Ok(self.css(query)?.first().context(format_args!("no form matches `{query}`"))?.form())
    }
}

impl Node<'_> {
    /// Returns a request that submits the form that this element is or belongs to.
    pub fn form(self) -> Request {
        Request::get("").with_form(|form| form.node = Some(self.id))
    }
}

impl Request {
    fn with_form(mut self, change: impl FnOnce(&mut Form)) -> Self {
        change(self.form.get_or_insert_default());
        self
    }

    /// Sends a value as JSON.
    pub fn json(mut self, value: impl Serialize) -> Self {
        let body = self.checked(serde_json::to_vec(&value).map_err(|error| format!("the JSON body: {error}")));
        self.header("Content-Type", "application/json").body(body.unwrap_or_default())
    }

    /// Sends a form field: in the body, or in the query of a GET. In a page's form it replaces the
    /// fields of that name. Give a name again for several values.
    pub fn field(self, name: impl Into<String>, value: impl ToString) -> Self {
        self.with_form(|form| {
            form.fields.push(Field { name: name.into(), value: value.to_string().into(), file: None })
        })
    }

    /// Sends a file. Outside a page's form, that makes the body multipart.
    pub fn file(
        self,
        name: impl Into<String>,
        file_name: impl Into<String>,
        media_type: impl Into<String>,
        bytes: impl Into<Vec<u8>>,
    ) -> Self {
        let field = Field { name: name.into(), value: bytes.into(), file: Some((file_name.into(), media_type.into())) };
        self.multipart().with_form(|form| form.fields.push(field))
    }

    /// Sends the fields as `multipart/form-data`. A page's form decides that itself.
    pub fn multipart(self) -> Self {
        self.with_form(|form| form.multipart = true)
    }

    /// Leaves out one of the form's own fields, as unchecking a box would.
    pub fn without_field(self, name: impl Into<String>) -> Self {
        self.with_form(|form| form.choices.without.push(name.into()))
    }

    /// Presses the form's button that a CSS query selects, in place of its first. An empty query presses none.
    pub fn click(self, query: impl Into<String>) -> Self {
        self.with_form(|form| form.choices.click = Some(query.into()))
    }

    /// Has the host turn the fields into a URL and a body.
    pub(crate) fn with_fields_encoded(mut self) -> Result<Self, String> {
        let Some(form) = self.form.take() else { return Ok(self) };
        let has_method = self.has_method();
        let Submission { url, body } = match (form.node, &self.url) {
            (Some(node), _) => forms::submit(node, &form.fields, &to_json(&form.choices))?,
            (None, Some(url)) => forms::encode(url, &form.fields, has_method || form.multipart, form.multipart)?,
            (None, None) => {
                return Err("fields need `Request::get`, `Request::post` or `page.form`, not a followed link".into());
            }
        };
        self.url = Some(url);
        let Some((content_type, body)) = body else { return Ok(self) };
        Ok(if has_method { self } else { self.method("POST") }.header("Content-Type", content_type).body(body))
    }
}
