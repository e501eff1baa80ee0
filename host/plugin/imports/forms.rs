//! This module implements the `forms` interface.

use encoding_rs::UTF_8;
use wasmtime::Result;

use super::answer;
use super::wit::document::Node;
use super::wit::forms::{Field, Host, Submission};
use crate::document::{Enctype, Error, FormContent, FormField, FormSubmission, Selector, Spent, encode_form};
use crate::model::link;
use crate::plugin::call::CallState;

impl CallState {
    fn fields(&self, fields: Vec<Field>) -> Result<Vec<FormField>, Spent> {
        // Encoding may make each byte of text several.
        let cost =
            |field: &Field| 256 + 16 * field.name.len() + field.value.len() * if field.file.is_some() { 4 } else { 16 };
        self.extractor.budget.fits(fields.iter().map(cost).sum())?;
        let field = |Field { name, value, file }| match file {
            Some((file_name, media_type)) => {
                FormField { name, value: FormContent::File { name: file_name, media_type, bytes: value } }
            }
            None => FormField { name, value: FormContent::Text(String::from_utf8_lossy(&value).into()) },
        };
        Ok(fields.into_iter().map(field).collect())
    }
}

impl From<FormSubmission> for Submission {
    fn from(FormSubmission { url, body }: FormSubmission) -> Self {
        Self { url: url.into(), body }
    }
}

impl Host for CallState {
    fn submit(&mut self, node: Node, fields: Vec<Field>, choices: String) -> Result<Result<Submission, String>> {
        let Selector::Node(node) = self.locate(node)? else { return Ok(Err("a value is not a form".into())) };
        let (page, fields) = (self.page()?, self.fields(fields)?);
        answer(
            self.parse_json(&choices)
                .and_then(|choices| self.extractor.submit_form(page, node, fields, &choices))
                .map(Into::into),
        )
    }

    fn encode(
        &mut self,
        url: String,
        fields: Vec<Field>,
        as_body: bool,
        multipart: bool,
    ) -> Result<Result<Submission, String>> {
        let fields = self.fields(fields)?;
        let url = link::resolve(self.base_for(&url)?, &url, UTF_8)
            .map_err(|error| Error::invalid(format_args!("the form's URL is not valid: {error}")));
        let enctype = if multipart { Enctype::Multipart } else { Enctype::UrlEncoded };
        answer(url.map(|url| {
            let own_query = url.query().filter(|query| !as_body && !query.is_empty()).map(String::from);
            let mut submission = encode_form(url, as_body.then_some(enctype), &fields, UTF_8);
            if let Some(own) = own_query {
                submission.url.set_query(Some(&format!("{own}&{}", submission.url.query().unwrap_or_default())));
            }
            submission.into()
        }))
    }
}
