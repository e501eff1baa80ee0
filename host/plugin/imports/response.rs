//! This module implements the `response` interface.

use std::io::{Read, Seek};

use wasmtime::Result;

use super::answer;
use super::wit::response::Host;
use crate::context::Fault;
use crate::document::Page;
use crate::model::Extent;
use crate::plugin::call::CallState;
use crate::plugin::messages::{ResponseDetails, to_json};

impl CallState {
    pub(super) fn page(&self) -> Result<&Page> {
        self.page.as_ref().ok_or_else(|| Fault::new("it asked for the response in a call that has none").into())
    }
}

impl Host for CallState {
    fn headers(&mut self) -> Result<Vec<(String, String)>> {
        let text = |bytes| {
            str::from_utf8(bytes).map_or_else(|_| encoding_rs::mem::decode_latin1(bytes).into_owned(), str::to_owned)
        };
        Ok(self
            .page()?
            .response
            .headers
            .iter()
            .map(|(name, value)| (name.to_string(), text(value.as_bytes())))
            .collect())
    }

    fn body(&mut self) -> Result<Vec<u8>> {
        let response = &self.page()?.response;
        let Extent::OnDisk(download) = &response.extent else { return Ok(response.body.to_vec()) };
        let (mut file, mut body) = (download.as_file(), Vec::new());
        self.extractor.budget.fits(file.metadata()?.len().try_into()?)?;
        file.rewind()?;
        file.read_to_end(&mut body)?;
        Ok(body)
    }

    fn text(&mut self) -> Result<String> {
        Ok(self.page()?.text()?.into_owned())
    }

    fn details(&mut self) -> Result<String> {
        Ok(to_json(&ResponseDetails::of(self.page()?)))
    }

    fn urljoin(&mut self, href: String) -> Result<Result<String, String>> {
        answer(self.extractor.urljoin(self.page()?, &href).map(String::from))
    }
}
