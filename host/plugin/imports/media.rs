//! This module implements the `media` interface, which saves files under `FILES_STORE` and `IMAGES_STORE`.

use std::sync::Arc;
use std::time::SystemTime;

use wasmtime::Result;

use super::wit::media::{Folder, Host};
use crate::context::Fault;
use crate::model::Extent;
use crate::pipelines::media_store::{MediaError, MediaStore};
use crate::plugin::call::CallState;

/// Each file is charged this much beside its content, so that one call cannot make files without end.
const FILE_BYTES: usize = 4096;

/// Works on a store off the crawl's threads. A bad path is the plugin's to handle, and a bad store ends the crawl.
pub(super) async fn in_store<T: Send + 'static>(
    store: Arc<MediaStore>,
    act: impl FnOnce(&MediaStore) -> Result<T, MediaError> + Send + 'static,
) -> Result<Result<T, String>> {
    match tokio::task::spawn_blocking(move || act(&store)).await? {
        Ok(value) => Ok(Ok(value)),
        Err(MediaError::Path(problem)) => Ok(Err(problem)),
        Err(MediaError::Store(problem)) => Err(Fault::fatal(problem).into()),
    }
}

impl CallState {
    async fn in_media_store<T: Send + 'static>(
        &mut self,
        folder: Folder,
        act: impl FnOnce(&MediaStore) -> Result<T, MediaError> + Send + 'static,
    ) -> Result<Result<T, String>> {
        let store = match folder {
            Folder::Files => self.config.media_stores.files.clone(),
            Folder::Images => self.config.media_stores.images.clone(),
        };
        in_store(store, act).await
    }
}

impl Host for CallState {
    async fn prepare(&mut self, folder: Folder) -> Result<()> {
        self.in_media_store(folder, |store| store.root().map(drop)).await.map(drop)
    }

    async fn stat(&mut self, folder: Folder, path: String) -> Result<Result<Option<(String, f64)>, String>> {
        let seconds = |time: SystemTime| time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_secs_f64();
        self.in_media_store(folder, move |store| Ok(store.stat(&path)?.map(|(sum, time)| (sum, seconds(time))))).await
    }

    async fn save(&mut self, folder: Folder, path: String, content: Vec<u8>) -> Result<Result<String, String>> {
        self.extractor.budget.keep(FILE_BYTES + content.len())?;
        self.in_media_store(folder, move |store| store.save(&path, &content)).await
    }

    async fn save_response(&mut self, folder: Folder, path: String) -> Result<Result<String, String>> {
        let response = self.page()?.response.clone();
        self.extractor.budget.keep(FILE_BYTES + response.body.len())?;
        self.in_media_store(folder, move |store| match &response.extent {
            Extent::OnDisk(download) => store.save_download(&path, download),
            Extent::Whole | Extent::CutShort => store.save(&path, &response.body),
        })
        .await
    }

    async fn response_start(&mut self, limit: u32) -> Result<Vec<u8>> {
        self.body_start(limit as usize)
    }
}
