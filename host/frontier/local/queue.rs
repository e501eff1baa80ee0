//! The queue of one host and priority. Past a total that all such queues share, requests wait on disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::{Context, Result};

use crate::model::{Admitted, Request};

/// The requests that wait may take about this much memory.
const MEMORY_BYTES: usize = 4 << 20;
const WRITE_BYTES: usize = 256 << 10;
const READ_BYTES: u64 = 16 << 10;
/// This many lines in a row may hold only a URL.
const MOST_SIBLINGS: usize = 64;

/// A request that waits.
#[derive(Debug)]
pub struct Queued {
    pub request: Arc<Admitted>,
    pub(crate) number: u64,
}

impl Queued {
    /// Returns the request's number, which counts up as requests arrive. No two have the same.
    pub fn number(&self) -> u64 {
        self.number
    }

    fn bytes(&self) -> usize {
        let Request { url, options, redirects, referer, .. } = &**self.request;
        let redirects: usize = redirects.iter().map(|url| size_of_val(url) + url.as_str().len()).sum();
        let referer = referer.as_ref().map_or(0, |referer| referer.heap_bytes());
        size_of::<Admitted>() + 64 + url.as_str().len() + redirects + referer + options.heap_bytes()
    }
}

pub trait RequestQueue: Send {
    fn push(&mut self, request: Queued) -> Result<()>;

    /// Takes back a request that was popped but not tried.
    fn put_back(&mut self, request: Queued) -> Result<()> {
        self.push(request)
    }

    fn pop(&mut self) -> Result<Option<Queued>>;

    /// Returns the [number](Queued::number) of the request that `pop` would give, or `None` if the queue is empty.
    fn next_number(&self) -> Option<u64>;
}

/// A file of requests, a line each. It has no name, so it goes when the process does.
///
/// A line holds a number, and then JSON, or only a URL if the rest is as in the line before.
#[derive(Clone, Default)]
pub struct Spill(Arc<Mutex<SpillFile>>);

#[derive(Default)]
struct SpillFile {
    in_memory: usize,
    file: Option<File>,
    written: u64,
    unwritten: Vec<u8>,
    /// The bytes of the lines that have not been read back.
    live: u64,
    /// The request of the last line of JSON, and how many lines have followed it.
    last: Option<(Arc<Admitted>, usize)>,
}

impl Spill {
    fn lock(&self) -> MutexGuard<'_, SpillFile> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn queue(&self) -> Box<dyn RequestQueue> {
        Box::new(Fifo { spill: self.clone(), front: VecDeque::new(), runs: VecDeque::new() })
    }
}

impl SpillFile {
    fn flushed(&mut self) -> Result<&mut File> {
        let file = match self.file.take() {
            Some(file) => self.file.insert(file),
            None => self.file.insert(tempfile::tempfile()?),
        };
        if !self.unwritten.is_empty() {
            file.seek(SeekFrom::Start(self.written))?;
            file.write_all(&self.unwritten)?;
            self.written += self.unwritten.drain(..).len() as u64;
        }
        Ok(file)
    }
}

/// A run of lines that lie together in the file.
struct SpilledRun {
    start: u64,
    end: u64,
    first_number: u64,
}

struct Fifo {
    spill: Spill,
    front: VecDeque<Queued>,
    runs: VecDeque<SpilledRun>,
}

const NO_ROOM: &str = "cannot keep waiting requests in the temporary folder; TMPDIR names another";

impl Fifo {
    /// Reads the next requests back: several if there is room, and always one.
    fn refill(&mut self) -> Result<()> {
        let Some(run) = self.runs.front_mut() else { return Ok(()) };
        let spill = &mut *self.spill.lock();
        let (began, wanted) = (run.start, if spill.in_memory < 2 * MEMORY_BYTES { READ_BYTES } else { 1 });
        let mut file = BufReader::with_capacity((run.end - run.start).min(wanted + 4096) as usize, spill.flushed()?);
        file.seek(SeekFrom::Start(run.start))?;
        let (mut line, mut bytes) = (String::new(), 0);
        while run.start < run.end {
            line.clear();
            file.read_line(&mut line)?;
            let (number, request) = line.split_once(' ').context("a line is cut short")?;
            run.first_number = number.parse()?;
            let request = match self.front.back().filter(|_| !request.starts_with('{')) {
                Some(sibling) => Request { url: request.trim_end().parse()?, ..Request::clone(&sibling.request) },
                None if run.start - began >= wanted => break,
                None => Request::from_json(request)?,
            };
            // It passed this crawl's gate before it was written.
            let queued = Queued { number: run.first_number, request: Arc::new(Admitted::by_the_gate(request)) };
            bytes += queued.bytes();
            self.front.push_back(queued);
            run.start += line.len() as u64;
        }
        spill.in_memory += bytes;
        spill.live -= run.start - began;
        if spill.live == 0 {
            (spill.file, spill.written) = (None, 0);
        }
        self.runs.pop_front_if(|run| run.start == run.end);
        Ok(())
    }
}

impl RequestQueue for Fifo {
    fn push(&mut self, queued: Queued) -> Result<()> {
        let spill = &mut *self.spill.lock();
        if self.runs.is_empty() && spill.in_memory < MEMORY_BYTES {
            spill.in_memory += queued.bytes();
            self.front.reserve_exact(usize::from(self.front.is_empty()));
            self.front.push_back(queued);
            return Ok(());
        }
        let start = spill.written + spill.unwritten.len() as u64;
        let follows = self.runs.back().is_some_and(|run| run.end == start);
        match &mut spill.last {
            Some((last, siblings)) if follows && *siblings < MOST_SIBLINGS && queued.request.is_sibling_of(last) => {
                *siblings += 1;
                writeln!(spill.unwritten, "{} {}", queued.number, queued.request.url)?;
            }
            last => {
                writeln!(spill.unwritten, "{} {}", queued.number, queued.request.to_json())?;
                *last = Some((queued.request, 0));
            }
        }
        let end = spill.written + spill.unwritten.len() as u64;
        spill.live += end - start;
        match self.runs.back_mut() {
            Some(run) if follows => run.end = end,
            _ => self.runs.push_back(SpilledRun { start, end, first_number: queued.number }),
        }
        if spill.unwritten.len() > WRITE_BYTES {
            spill.flushed().context(NO_ROOM)?;
        }
        Ok(())
    }

    fn put_back(&mut self, queued: Queued) -> Result<()> {
        self.spill.lock().in_memory += queued.bytes();
        self.front.push_front(queued);
        Ok(())
    }

    fn pop(&mut self) -> Result<Option<Queued>> {
        if self.front.is_empty() {
            self.refill().context(NO_ROOM)?;
        }
        Ok(self.front.pop_front().inspect(|queued| self.spill.lock().in_memory -= queued.bytes()))
    }

    fn next_number(&self) -> Option<u64> {
        self.front.front().map(Queued::number).or(self.runs.front().map(|run| run.first_number))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Options;

    #[test]
    fn every_part_of_a_request_counts_towards_the_bound() {
        const SIZE: usize = 64 << 10;
        let long = "A".repeat(SIZE);
        let with = |options| {
            let options = serde_json::from_str::<Options>(&json!(options).to_string()).unwrap();
            Request { options: options.into(), ..Request::get("http://a.example/") }
        };
        let far = Request::get(&format!("http://a.example/{long}"));
        let parts =
            ["method", "callback", "errback", "cookie_jar", "state", "errback_state"].map(|part| json!({part: long}));
        let lists = ["headers", "cookies"].map(|part| json!({part: [["a", long]]}));
        let others = [json!({"accept_statuses": vec![404; SIZE / 2]}), json!({"body": long.repeat(2)})];
        let referer = serde_json::from_value(json!({"page": far.url})).unwrap();
        let referred = Request { referer, ..with(json!({})) };
        let redirected = Request { redirects: vec![far.url.clone()], ..with(json!({})) };
        for request in parts.into_iter().chain(lists).chain(others).map(with).chain([referred, redirected, far]) {
            let mut queue = Spill::default().queue();
            let request = Arc::new(Admitted::unchecked(request));
            for number in 0..2 * (MEMORY_BYTES / SIZE) as u64 {
                queue.push(Queued { request: request.clone(), number }).unwrap();
            }
            assert!(Arc::strong_count(&request) < MEMORY_BYTES / SIZE + 4, "{:.100}", request.to_json());
        }
    }
}
