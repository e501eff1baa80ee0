//! Holds the types that a job in a folder and one on a Redis server have in common.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Cause, Request};

/// The values that a crawl must share with a job to resume it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct JobIdentity {
    pub spider: String,
    /// The start URLs and the arguments are kept as hashes, since either may hold a password.
    start_urls: String,
    arguments: String,
    /// The id tells this job from all others, and salts the hashes.
    pub id: String,
}

impl JobIdentity {
    pub fn new(spider: &str, start_urls: &[String], arguments: &impl Serialize) -> Result<Self> {
        Self::salted(format!("{:032x}", fastrand::u128(..)), spider, start_urls, arguments)
    }

    /// Refuses a crawl that is not this one. `other` names the setting that would make it another job.
    pub fn check(&self, spider: &str, start_urls: &[String], arguments: &impl Serialize, other: &str) -> Result<()> {
        let new = Self::salted(self.id.clone(), spider, start_urls, arguments)?;
        let cure = format!("use another {other}, or begin again with --restart");
        ensure!(self.spider == new.spider, "it is a job of the spider {}; {cure}", self.spider);
        ensure!(self.start_urls == new.start_urls, "it began with other start URLs; give the same ones, {cure}");
        ensure!(
            self.arguments == new.arguments,
            "it began with other -a arguments or options; give the same ones, {cure}"
        );
        Ok(())
    }

    fn salted(id: String, spider: &str, start_urls: &[String], arguments: &impl Serialize) -> Result<Self> {
        let hash = |json: String| blake3::hash(format!("{id}{json}").as_bytes()).to_string();
        Ok(Self {
            spider: spider.into(),
            start_urls: hash(serde_json::to_string(start_urls)?),
            arguments: hash(serde_json::to_string(arguments)?),
            id,
        })
    }
}

/// The way in which a crawl resumes its job.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Resume {
    /// The crawl continues from where the job stopped.
    #[default]
    Continue,
    /// The crawl also retries the requests that failed permanently.
    RetryFailed,
    /// The crawl discards the job, and starts over.
    Restart,
}

/// A request that failed permanently.
#[non_exhaustive]
pub struct FailedRequest {
    pub request: Request,
    pub cause: String,
    pub message: String,
}

impl FailedRequest {
    /// Returns the request, with its retry count reset.
    pub(crate) fn into_retry(self) -> Request {
        // Its page was counted as seen when the callback got it.
        Request {
            retries: 0,
            interruptions: 0,
            errback_has_run: self.request.errback_has_run || Cause::from_stored(&self.cause, &self.message).is_some(),
            not_before: None,
            unfiltered: self.request.unfiltered || self.cause == "callback",
            ..self.request
        }
    }
}
