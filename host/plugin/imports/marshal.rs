//! This module implements the `marshal` interface.

use wasmtime::Result;

use super::wit::{marshal, output};
use crate::document::JsonStyle;
use crate::plugin::call::CallState;

impl marshal::Host for CallState {
    fn response_json(&mut self) -> Result<Option<Vec<u8>>> {
        Ok(self.extractor.json_as_marshal(self.page()?)?)
    }

    fn item(&mut self, value: Vec<u8>, style: marshal::JsonStyle) -> Result<bool> {
        let style = match style {
            marshal::JsonStyle::Compact => JsonStyle::Compact,
            marshal::JsonStyle::Spaced => JsonStyle::Spaced,
            marshal::JsonStyle::SpacedAscii => JsonStyle::SpacedAscii,
        };
        let Some(json) = self.extractor.marshal_as_json(&value, style)? else { return Ok(false) };
        Ok(output::Host::item(self, json)?.is_ok())
    }
}
