//! This module implements the `native-pipelines` interface.

use std::sync::Arc;

use wasmtime::Result;

use super::wit::native_pipelines::Host;
use crate::context::Fault;
use crate::plugin::call::CallState;
use crate::plugin::native::NativePipelines;

impl CallState {
    fn native(&self) -> Result<Arc<NativePipelines>, Fault> {
        self.config.native.clone().ok_or_else(|| Fault::new("it asked for native pipelines without --native-pipelines"))
    }
}

impl Host for CallState {
    async fn is_enabled(&mut self) -> Result<bool> {
        Ok(self.config.native.is_some())
    }

    async fn exchange(&mut self, message: String) -> Result<String> {
        let native = self.native()?;
        if message.is_empty() || message.contains('\n') {
            return Err(Fault::new("its message to the native pipelines is not one line").into());
        }
        Ok(self.wait_untimed(native.exchange(message)).await?)
    }

    async fn finish(&mut self) -> Result<()> {
        let native = self.native()?;
        Ok(self.wait_untimed(native.finish()).await?)
    }
}
