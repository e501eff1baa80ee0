//! This module implements the `browser` interface: what a rendered page has beside its document.

use std::sync::Arc;

use wasmtime::Result;

use super::media::in_store;
use super::wit::browser::{Host, JsonReply};
use crate::model::Rendering;
use crate::plugin::call::CallState;

impl CallState {
    /// Returns what the browser has added to the call's response, which is nothing if that was not rendered.
    fn rendering(&self) -> Arc<Rendering> {
        self.page.as_ref().and_then(|page| page.response.exchange.rendering.clone()).unwrap_or_default()
    }
}

impl Host for CallState {
    async fn json_replies(&mut self) -> Result<Vec<JsonReply>> {
        let replies = self.rendering().replies.clone().into_iter();
        Ok(replies
            .map(|it| JsonReply { url: it.url.into(), method: it.method, status: it.status, body: it.body })
            .collect())
    }

    async fn script_results(&mut self) -> Result<Vec<String>> {
        Ok(self.rendering().results.iter().map(|json| json.get().into()).collect())
    }

    async fn screenshots(&mut self) -> Result<Vec<Vec<u8>>> {
        Ok(self.rendering().screenshots.iter().map(|picture| picture.to_vec()).collect())
    }

    async fn save_screenshot(&mut self, index: u32) -> Result<Result<String, String>> {
        let Some(picture) = self.rendering().screenshots.get(index as usize).cloned() else {
            return Ok(Err(format!("the response has no screenshot {index}; they count from 0")));
        };
        let Some(store) = self.config.screenshot_store.clone() else {
            return Ok(Err("there is no folder to save a screenshot in; set FILES_STORE".into()));
        };
        self.extractor.budget.keep(picture.len())?;
        let path = format!("screenshots/{}.png", &blake3::hash(&picture).to_hex()[..40]);
        in_store(store, move |store| store.save(&path, &picture).map(|_| path)).await
    }
}
