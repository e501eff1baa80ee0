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

    /// Returns up to `limit` bytes of the response's body, which may be a large file on disk.
    pub(super) fn body_start(&self, limit: usize) -> Result<Vec<u8>> {
        let response = &self.page()?.response;
        let Extent::OnDisk(download) = &response.extent else {
            return Ok(response.body[..limit.min(response.body.len())].to_vec());
        };
        let mut file = download.as_file();
        let length = limit.min(file.metadata()?.len().try_into()?);
        self.extractor.budget.fits(length)?;
        let mut start = vec![0; length];
        file.rewind()?;
        file.read_exact(&mut start)?;
        Ok(start)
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
        // A component plugin sees no body for a large file.
        if self.config.engine.is_some() { self.body_start(usize::MAX) } else { Ok(self.page()?.response.body.to_vec()) }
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
