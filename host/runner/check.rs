//! Testing spiders against their recordings, with no network.

use anyhow::Result;

use super::{LoadedPlugin, Runner};
use crate::context::Log;
use crate::record::{OnDifference, Recording, Replay};
use crate::text::counted;

impl Runner {
    /// Returns the names of the spiders that have a recording in `checks/`, in order.
    pub fn recorded_spiders(&self) -> Result<Vec<String>> {
        let entries = self.project()?.checks().read_dir().into_iter().flatten().flatten();
        let mut names: Vec<_> = entries
            .filter(|entry| Recording::exists(&entry.path()))
            .map(|entry| entry.file_name().display().to_string())
            .collect();
        names.sort();
        Ok(names)
    }

    /// Runs a spider on its recorded pages, and returns how its output differs. It returns `None` if there is no
    /// recording.
    pub async fn check(&self, spider: &LoadedPlugin, on_difference: OnDifference) -> Result<Option<Replay>> {
        let folder = self.project()?.checks().join(spider.name());
        if !Recording::exists(&folder) {
            return Ok(None);
        }
        self.replay(spider, Recording::open(&folder)?, on_difference).await.map(Some)
    }

    pub(super) async fn replay(
        &self,
        spider: &LoadedPlugin,
        mut recording: Recording,
        on_difference: OnDifference,
    ) -> Result<Replay> {
        let arguments: Vec<_> = recording.arguments.clone().into_iter().collect();
        let spider =
            self.offline_spider(spider, &arguments, recording.start_urls.clone(), Some(recording.time)).await?;
        let replay = recording.replay(&spider, on_difference).await?;
        if on_difference == OnDifference::Accept && replay.failures > 0 {
            Log::general()
                .warn(format_args!("the recording now expects {} to fail", counted(replay.failures as u64, "call")));
        }
        Ok(replay)
    }
}
