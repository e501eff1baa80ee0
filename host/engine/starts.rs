//! Reading the spider's start requests in batches, from where its job has got to.
//!
//! A job keeps a count and a digest of the start requests that it has. Each run and worker reads up to
//! that count again. If its digest differs, it offers all of its start requests, and the job takes those that are new.

use tokio::time::Instant;

use super::visit::{Components, Outcome};
use crate::context::{Fault, Output};
use crate::frontier::journal::Progress;
use crate::frontier::{Starts, start_key};

const BATCH: u32 = 1024;

#[derive(Clone, Copy, Default)]
pub struct StartReader {
    cursor: u64,
    /// The sum of the hashes of all start requests before the cursor. Their order does not change it.
    digest: u64,
    is_replaying: bool,
    /// The number of this worker's batches that the job had rejected at the last reading.
    rejected: u64,
    /// The spider has no more for now, and is to be asked again at this time.
    pub due: Option<Instant>,
}

fn digest(output: &Output) -> u64 {
    let requests = output.requests.iter().map(|outgoing| start_key(&outgoing.request).0);
    let items = output.items.iter().map(|item| blake3::hash(item.json().as_bytes()).as_bytes().as_chunks().0[0]);
    requests.chain(items).map(|hash| u128::from_le_bytes(hash) as u64).fold(0, u64::wrapping_add)
}

impl StartReader {
    /// Reads a batch. What else the spider has to send as it pauses, such as a download that it awaits, joins `outcomes`.
    async fn read(
        &mut self,
        components: &Components,
        limit: u32,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(u32, Output), Fault> {
        let (count, mut output) = components.spider.start(self.cursor, limit).await?;
        self.due = None;
        if let Some((time, rest)) = output.split_pause() {
            self.due = Some(Instant::now() + time);
            outcomes.push(components.process_output(rest, None).await);
        }
        self.cursor += u64::from(count);
        if components.crawler.settings.is_job() {
            self.digest = self.digest.wrapping_add(digest(&output));
        }
        Ok((count, output))
    }

    async fn catch_up(
        &mut self,
        components: &Components,
        job: &Progress,
        outcomes: &mut Vec<Outcome>,
    ) -> Result<(), Fault> {
        let has_lost_a_batch =
            if self.is_replaying { self.rejected != job.rejected_starts } else { self.cursor > job.start_cursor };
        if has_lost_a_batch {
            (self.cursor, self.digest) = (0, 0);
        }
        (self.rejected, self.due) = (job.rejected_starts, None);
        while !self.is_replaying && self.cursor < job.start_cursor {
            let limit = (job.start_cursor - self.cursor).min(BATCH.into()) as u32;
            let (count, _) = self.read(components, limit, outcomes).await?;
            if self.due.is_some() {
                return Ok(());
            } else if count < limit {
                break;
            }
        }
        let differs = self.cursor != job.start_cursor || job.start_digest.is_some_and(|digest| digest != self.digest);
        if !self.is_replaying && differs {
            components.crawler.log.warn(format_args!(
                "the first {} start requests are not those that the job has, so all are read again and the new ones taken",
                job.start_cursor
            ));
            *self = Self { cursor: 0, digest: 0, is_replaying: true, ..*self };
        }
        Ok(())
    }

    /// Returns the commits of the next batch that the job lacks.
    pub async fn next(&mut self, components: &Components, job: &Progress) -> Result<Vec<Outcome>, Fault> {
        let mut outcomes = Vec::new();
        self.catch_up(components, job, &mut outcomes).await?;
        if self.due.is_some() {
            return Ok(outcomes);
        }
        let from = (!self.is_replaying).then_some(self.cursor);
        let (count, output) = self.read(components, BATCH, &mut outcomes).await?;
        let mut outcome = components.process_output(components.filtered(output, None).await?, None).await;
        let are_last = count < BATCH && self.due.is_none();
        outcome.commit.starts =
            (count > 0 || are_last).then_some(Starts { from, count, digest: self.digest, are_last });
        outcomes.push(outcome);
        Ok(outcomes)
    }
}
