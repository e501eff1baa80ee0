//! This module implements the `images` interface. Decoded pixels are charged to the call.

use std::sync::Arc;

use wasmtime::Result;

use super::wit::images::{Host, Image};
use crate::context::Fault;
use crate::pipelines::images::Picture;
use crate::plugin::call::CallState;

/// Runs a codec off the crawl's threads. If it panics, only that image fails.
async fn run_codec<T: Send + 'static>(act: impl FnOnce() -> Result<T, String> + Send + 'static) -> Result<T, String> {
    tokio::task::spawn_blocking(act).await.unwrap_or_else(|panic| Err(format!("the image codec failed: {panic}")))
}

impl Host for CallState {
    async fn decode(&mut self, content: Vec<u8>) -> Result<Result<Image, String>> {
        let room = self.extractor.budget.room().saturating_sub(content.len());
        let picture = match run_codec(move || Picture::decode(&content, room)).await {
            Ok(picture) => Arc::new(picture),
            Err(problem) => return Ok(Err(problem)),
        };
        self.extractor.budget.keep(2 * size_of::<Picture>() + picture.pixels.len())?;
        let (number, (width, height)) = (self.pictures.len().try_into()?, picture.pixels.dimensions());
        self.pictures.push(picture.clone());
        Ok(Ok(Image { number, format: picture.format.into(), width, height, is_plain_jpeg: picture.is_plain_jpeg }))
    }

    async fn to_jpeg(&mut self, number: u32, width: u32, height: u32) -> Result<Result<Vec<u8>, String>> {
        let picture = self.pictures.get(number as usize).cloned();
        let picture = picture.ok_or_else(|| Fault::new("it asked for an image that this call has not decoded"))?;
        let room = self.extractor.budget.room();
        Ok(run_codec(move || picture.to_jpeg(width, height, room)).await)
    }
}
