//! This module implements the `bytecode` interface, for a plugin that carries an interpreter and source files.

use super::wit::bytecode::Host;
use crate::plugin::call::CallState;

impl Host for CallState {
    async fn get(&mut self, path: String) -> wasmtime::Result<Option<Vec<u8>>> {
        let Some(files) = self.files.clone() else { return Ok(None) };
        let (Some(cache), Ok(source)) = (&files.bytecode, files.tree.read(&path)) else { return Ok(None) };
        let limits = self.config.limits;
        Ok(match cache.get(&source) {
            Some(known) => Some(known),
            None if cache.is_untimed(limits) => self.wait_untimed(cache.compile(&source, limits)).await,
            None => cache.compile(&source, limits).await,
        })
    }
}
