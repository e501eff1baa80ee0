//! Where commits end up: first the job, if there is one, and then every feed. All of it may block,
//! so it runs on the writer's thread.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::crawler::{Crawler, Stats};
use crate::frontier::job::{Job, Journal};
use crate::http::Item;
use crate::items::feeds::{self, Feed, Place, Sink, Stdout};
use crate::items::fields::Fields;

/// Where a crawl's items go.
pub struct Destinations {
    pub feeds: Vec<Feed>,
    pub stdout: Stdout,
    pub stream: Option<Box<dyn Sink>>,
}

struct Open {
    sink: Box<dyn Sink>,
    name: String,
    /// How many of the job's items it already has.
    skip: u64,
    /// A job's stream cannot be mended, so it gets the items when the job has finished.
    at_end: bool,
}

/// What a job remembers of one of its feeds.
#[derive(Serialize, Deserialize)]
struct Remembered {
    /// The time in its name.
    time: i64,
    /// A copy of what the file held before the job.
    before: Option<PathBuf>,
}

pub struct Outlet {
    crawler: Arc<Crawler>,
    job: Option<Job>,
    feeds: Vec<Open>,
    had_feeds: bool,
    fields: Fields,
}

fn remembered(job: &Job) -> Result<BTreeMap<String, Remembered>> {
    Ok(job.fact("feeds")?.unwrap_or_default())
}

/// The time that a job first put in a feed's name.
pub fn time_of_feed(job: &Job, pattern: &str) -> Result<Option<jiff::Timestamp>> {
    Ok(remembered(job)?.get(pattern).map(|feed| jiff::Timestamp::from_second(feed.time)).transpose()?)
}

fn is_stream(feed: &Feed) -> bool {
    match &feed.place {
        Place::File(path) => path.metadata().is_ok_and(|found| !found.is_file()),
        other => *other == Place::Stdout,
    }
}

impl Outlet {
    /// Opens every feed, so that one that cannot be written fails before the first request. A
    /// job's feeds are brought up to what it has committed.
    pub fn open(
        crawler: Arc<Crawler>,
        job: Option<Job>,
        destinations: Destinations,
        time: jiff::Timestamp,
    ) -> Result<Self> {
        let mut outlet = Self { crawler, job, feeds: Vec::new(), had_feeds: false, fields: Fields::default() };
        let mut set_aside = Vec::new();
        for feed in &destinations.feeds {
            let open = outlet.open_feed(feed, destinations.stdout, time, &mut set_aside);
            outlet.feeds.push(open.with_context(|| format!("cannot write to {feed}"))?);
        }
        outlet.feeds.extend(destinations.stream.map(|sink| Open {
            sink,
            name: "the stream".into(),
            skip: 0,
            at_end: outlet.job.is_some(),
        }));
        outlet.had_feeds = !outlet.feeds.is_empty();
        if let Some(job) = outlet.job.take() {
            job.each_batch(|items| outlet.deliver(&items))?;
            outlet.job = Some(job);
        }
        for (old, new) in set_aside {
            outlet.discard(&old, &new)?;
        }
        Ok(outlet)
    }

    fn open_feed(
        &self,
        feed: &Feed,
        stdout: Stdout,
        time: jiff::Timestamp,
        set_aside: &mut Vec<(PathBuf, PathBuf)>,
    ) -> Result<Open> {
        let open = || feeds::open(feed, stdout, &self.crawler.log);
        let opened = |sink, at_end| Open { sink, name: feed.to_string(), skip: 0, at_end };
        let Some(job) = &self.job else { return Ok(opened(open()?, false)) };
        let mut all = remembered(job)?;
        let file = if let Place::File(path) = &feed.place {
            Some(path).filter(|_| !feed.is_database() && !is_stream(feed))
        } else {
            None
        };
        let has_items = job.counts()?[2] > 0;
        if let (Some(known), Some(path), true) = (all.get(&feed.pattern), file, has_items) {
            set_aside.extend(reset(path, known.before.as_ref().map(|copy| job.path().join(copy)))?);
        }
        let mut sink = open()?;
        if !all.contains_key(&feed.pattern) || !has_items {
            let old = file
                .filter(|_| !feed.replace)
                .map(File::open)
                .transpose()?
                .filter(|old| old.metadata().is_ok_and(|old| old.len() > 0));
            let number = all
                .keys()
                .position(|pattern| *pattern == feed.pattern)
                .filter(|_| all.len() == 1)
                .unwrap_or(fastrand::usize(..1 << 30));
            let time = all.get(&feed.pattern).map_or(time.as_second(), |known| known.time);
            all.insert(
                feed.pattern.clone(),
                Remembered { time, before: old.map(|mut old| job.keep_copy(number, &mut old)).transpose()? },
            );
            job.set_fact("feeds", &all)?;
        }
        if feed.is_database() {
            job.wait_for_disk()?;
        } else if file.is_none() {
            self.crawler.log.info(format_args!(
                "{feed} cannot be mended after a stop, so it gets the items when the job has finished"
            ));
        }
        let skip = sink.join_job(&job.identity.id)?;
        Ok(Open { skip, ..opened(sink, file.is_none() && !feed.is_database()) })
    }

    /// A feed that was made again holds all that the job had put in the old one. If the old one is
    /// longer, something else wrote to it, and that is not thrown away.
    fn discard(&self, old: &Path, new: &Path) -> Result<()> {
        let length = |path: &Path| path.metadata().map_or(0, |found| found.len());
        if length(old) <= length(new)
            || self.feeds.iter().any(|feed| feed.sink.holds_back() && Path::new(&feed.name) == new)
        {
            return Ok(std::fs::remove_file(old)?);
        }
        let kept = new.with_added_extension(format!("before-{}", jiff::Timestamp::now().as_second()));
        self.crawler.log.warn(format_args!(
            "{} held more than this job wrote; that version is kept as {}",
            new.display(),
            kept.display()
        ));
        Ok(std::fs::rename(old, kept)?)
    }

    pub fn commit(&mut self, journal: Option<Journal>, items: &[Item]) -> Result<()> {
        if let Some((job, journal)) = self.job.as_mut().zip(journal) {
            job.commit(journal, items)
                .with_context(|| format!("cannot write to the job in {}", job.path().display()))?;
        }
        self.deliver(items)
    }

    /// Counts the items once every feed has them.
    fn deliver(&mut self, items: &[Item]) -> Result<()> {
        self.write(items, false)?;
        if !self.is_unread() {
            self.crawler.stats.add(Stats::SCRAPED, items.len());
            self.fields.count(items, &self.crawler.stats);
        }
        Ok(())
    }

    fn write(&mut self, items: &[Item], at_end: bool) -> Result<()> {
        let mut failure = Ok(());
        self.feeds.retain_mut(|feed| {
            let skipped = feed.skip.min(items.len() as u64);
            feed.skip -= skipped;
            let news = Some(&items[skipped as usize..]).filter(|news| !news.is_empty() && feed.at_end == at_end);
            let Some(Err(error)) = news.map(|news| feed.sink.write(news)) else { return true };
            if !is_broken_pipe(&error) || feed.name.starts_with("postgres") {
                if feed.sink.holds_back() {
                    self.crawler.stats.reset(Stats::SCRAPED);
                }
                failure = Err(error.context(format!("cannot write to {}", feed.name)));
            }
            false
        });
        failure
    }

    /// Whether the readers of all the feeds have gone away.
    pub fn is_unread(&self) -> bool {
        self.had_feeds && self.feeds.is_empty()
    }

    /// Closes every feed, whatever becomes of the others. A job is `finished` only once they are whole.
    pub fn close(mut self, succeeded: bool, finished: bool) -> Result<()> {
        let job = self.job.take();
        let mut result = Ok(());
        if let Some(job) = job.as_ref().filter(|_| finished && self.feeds.iter().any(|feed| feed.at_end)) {
            result = job.each_batch(|items| self.write(&items, true));
        }
        for Open { sink, name, at_end, .. } in self.feeds {
            let holds_back = sink.holds_back();
            if let Err(error) = (if at_end && !finished { Ok(()) } else { sink.close(succeeded) })
                .or_else(|error| if is_broken_pipe(&error) { Ok(()) } else { Err(error) })
            {
                if holds_back {
                    self.crawler.stats.reset(Stats::SCRAPED);
                }
                result = result.and(Err(error.context(format!("cannot write to {name}"))));
            }
        }
        job.map_or(Ok(()), |job| job.close(finished && result.is_ok())).and(result)
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Takes a feed's file back to what it held before the job. Returns where its present content was
/// put, which an earlier try that was stopped may already have done.
fn reset(path: &Path, before: Option<PathBuf>) -> Result<Option<(PathBuf, PathBuf)>> {
    let real = path.canonicalize().unwrap_or_else(|_| path.into());
    let aside = real.with_file_name(format!(".{}.mending", real.file_name().unwrap_or_default().display()));
    let permissions = real.metadata().map(|found| found.permissions()).ok();
    if let Ok(file) = File::open(&real) {
        feeds::lock(&file)?;
        if aside.exists() { std::fs::remove_file(&real) } else { std::fs::rename(&real, &aside) }?;
    }
    real.parent().map(std::fs::create_dir_all).transpose()?;
    let mut file = File::create(&real)?;
    permissions.map(|permissions| file.set_permissions(permissions)).transpose()?;
    before.map(|before| io::copy(&mut File::open(before)?, &mut file)).transpose()?;
    Ok(aside.exists().then(|| (aside, path.into())))
}
