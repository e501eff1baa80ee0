//! Repairing a file that a job was appending to when it was killed, with all that others have added since.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use anyhow::Result;
use foldhash::HashMap;

use super::open_in_place;
use crate::feeds::format::parquet;
use crate::feeds::format::records::Records;
use crate::feeds::output::decompressed;
use crate::feeds::{Feed, FeedContext, Format, Projected, Quality, Sink, filesystem};

/// This many items are carried over in one write.
const BATCH: usize = 1000;

/// Makes the feed's file again from `before`, a copy of what it held when the job's run began, and
/// from the items that `fill` writes. It is replaced in one step, so this can be stopped at any instant.
pub fn rebuild(
    feed: &Feed,
    path: &Path,
    before: Option<&Path>,
    context: &FeedContext,
    fill: impl FnOnce(&mut dyn Sink) -> Result<()>,
) -> Result<()> {
    let old = filesystem::open_locked(path)?;
    let path = path.canonicalize()?;
    let new = filesystem::hidden(&path, "rebuilt");
    let mut content = filesystem::open_beside(&old.0, &new)?;
    content.set_len(0)?;
    before.map(|copy| io::copy(&mut File::open(copy)?, &mut content)).transpose()?;
    let mut sink = Projected::around(open_in_place(&new, feed, context)?, feed);
    fill(&mut *sink)?;
    sink.close(Quality::Good)?;

    // Version 0.1.0 set the file aside under this name while it made it again.
    let torn = path.with_added_extension("torn");
    for version in [&torn, &path].into_iter().filter(|version| version.exists()) {
        if carry_over(version, &new, feed, context)? == Carried::NotAll {
            let kept = filesystem::earlier_version(&path, &context.log);
            std::fs::copy(version, kept)?;
        }
    }
    filesystem::swap(&new, &old.0, &path)?;
    _ = std::fs::remove_file(torn);
    Ok(())
}

#[derive(PartialEq, Eq)]
enum Carried {
    All,
    NotAll,
}

/// Appends to the file `new` the items that only `old` has.
fn carry_over(old: &Path, new: &Path, feed: &Feed, context: &FeedContext) -> Result<Carried> {
    // The last bytes before damage to compressed data can decode to anything.
    let is_damaged = feed.compression.is_some()
        && io::copy(&mut decompressed(File::open(old)?, feed.compression)?, &mut io::sink()).is_err();
    let mut theirs = match Records::open(old, feed) {
        Err(_) if is_damaged => return Ok(Carried::All),
        opened => opened?,
    };
    let next = |theirs: &mut Records| match theirs.next() {
        Some(Err(_)) if is_damaged => Ok(None),
        record => record.transpose(),
    };
    let mut ours = Records::open(new, feed)?;
    let (mut found, first_missing) = loop {
        match (next(&mut theirs)?, ours.next().transpose()?) {
            (None, _) => return Ok(Carried::All),
            (found, own) if found == own => {}
            differing => break differing,
        }
    };
    let mut carried = Carried::All;
    if found.as_ref().zip(first_missing.as_ref()).is_some_and(|(found, own)| own.starts_with(found)) {
        found = next(&mut theirs)?;
        // The write was cut off here. But half a row of CSV looks like a row, unless the file ends in it.
        if feed.format == Format::Csv && (found.is_some() || !is_damaged && ends_a_line(old, feed)?) {
            carried = Carried::NotAll;
        }
    }
    let mut remaining = HashMap::<_, u64>::default();
    for record in first_missing.into_iter().map(Ok).chain(ours) {
        *remaining.entry(blake3::hash(&record?)).or_default() += 1;
    }

    let mut sink = open_in_place(new, feed, context)?;
    let mut items = Vec::new();
    while let Some(record) = found {
        match (remaining.get_mut(&blake3::hash(&record)), theirs.item(&record)) {
            (Some(count @ 1..), _) => *count -= 1,
            (_, Some(item)) if !is_damaged => items.push(item),
            _ => {
                carried = Carried::NotAll;
                break;
            }
        }
        if items.len() == BATCH {
            sink.write(&std::mem::take(&mut items))?;
        }
        found = next(&mut theirs)?;
    }
    if !items.is_empty() {
        sink.write(&items)?;
    }
    sink.close(Quality::Good)?;
    Ok(carried)
}

fn ends_a_line(path: &Path, feed: &Feed) -> io::Result<bool> {
    let last = BufReader::new(decompressed(File::open(path)?, feed.compression)?).bytes().last();
    Ok(last.transpose()? == Some(b'\n'))
}

/// Moves a Parquet file aside for a job that writes it whole in each run, unless that job wrote it.
pub fn spare_foreign_parquet(path: &Path, context: &FeedContext) -> Result<()> {
    if path.metadata().is_ok_and(|found| found.len() > 0)
        && parquet::Footer::of(path).and_then(|footer| footer.job) != context.job
    {
        let (_lock, path) = (filesystem::open_locked(path)?, path.canonicalize()?);
        std::fs::rename(&path, filesystem::earlier_version(&path, &context.log))?;
    }
    Ok(())
}

/// Returns how many records a file holds, if appending to it can make it smaller. That takes new columns or
/// compression.
pub fn count_records(path: &Path, feed: &Feed) -> Option<u64> {
    let may_shrink = feed.format == Format::Csv || feed.compression.is_some();
    let records = may_shrink.then(|| Records::open(path, feed).ok())??;
    Some(records.map_while(Result::ok).count() as u64)
}
