//! Reading a body whole, within the limits on time, size and the memory of all bodies together.
//!
//! A body that is large or slow goes to disk as it comes. It takes room in the shared pool only once
//! it is whole, so no server can keep another's body waiting.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::spool::{Spool, SpoolFile, SpoolFolder};
use super::timer::Timer;
use super::transport::{BodyProgress, Incoming};
use crate::model::compression::{self, CodedBody, DecodeError, DecodeLimits};
use crate::model::{Cause, Extent, Failure, Response};
use crate::settings::{Settings, Size};

/// Every request that has a concurrency slot may hold this much.
const OWN_BYTES: usize = 4 << 20;
/// A stalled try may hold this much, and so may one whose body is going to disk.
const BUFFER_BYTES: usize = 64 << 10;
/// A try that holds more than `BUFFER_BYTES` checks this often whether it has stalled.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A file's time limit starts again each time that this much has come.
const FILE_STRIDE: usize = 1 << 20;
/// The pool is counted in units of this size.
const UNIT: usize = 64 << 10;
const POOL_BYTES: usize = 256 << 20;

/// The purpose of a body, which decides its limit and where it may go.
#[derive(Clone, Copy)]
pub enum BodyKind {
    Page,
    /// The body is for the files pipeline.
    File,
    /// Only about this much of the body is wanted.
    Start(Size),
}

pub struct Bodies {
    pool: Arc<Semaphore>,
    page_limit: Size,
    file_limit: Size,
    files_store: Option<PathBuf>,
    fails_on_dataloss: bool,
}

/// A body that gives its room back when its last user lets go.
struct Pooled {
    bytes: Vec<u8>,
    _room: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Pooled {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

fn units(bytes: usize) -> u32 {
    bytes.div_ceil(UNIT).min(u32::MAX as usize >> 4) as u32
}

impl Bodies {
    pub fn new(settings: &Settings) -> Self {
        Self {
            pool: Arc::new(Semaphore::new(units(POOL_BYTES.max(settings.download_maxsize.0)) as usize)),
            page_limit: settings.download_maxsize,
            file_limit: settings.files_maxsize,
            files_store: settings.files_store.clone(),
            fails_on_dataloss: settings.download_fail_on_dataloss,
        }
    }

    pub fn reader<'a>(&'a self, head: &'a Response, kind: BodyKind) -> BodyReader<'a> {
        let within = |limit: Size| Size(limit.0.min(head.request.options.maxsize.unwrap_or(usize::MAX)));
        let (limit, folder) = match (kind, &self.files_store) {
            (BodyKind::File, Some(folder)) => (within(self.file_limit), SpoolFolder::Store(folder.clone())),
            (BodyKind::Page | BodyKind::File, _) => (within(self.page_limit), SpoolFolder::Temporary),
            (BodyKind::Start(limit), _) => (limit, SpoolFolder::Temporary),
        };
        BodyReader {
            bodies: self,
            head,
            kind,
            limit,
            folder,
            declared: None,
            spool: None,
            buffer: Vec::new(),
            received: 0,
        }
    }
}

/// The ways in which the bytes of a body can stop coming.
enum End {
    /// The body's length or framing shows that its bytes are all there.
    Marked,
    Closed,
    OverLimit,
    Broken(Failure),
}

/// The reading of one body.
pub struct BodyReader<'a> {
    bodies: &'a Bodies,
    head: &'a Response,
    kind: BodyKind,
    limit: Size,
    folder: SpoolFolder,
    declared: Option<usize>,
    /// The start of the body, if that has gone to disk. The rest is in the buffer.
    spool: Option<Spool>,
    buffer: Vec<u8>,
    /// The bytes that have come over the network.
    pub received: usize,
}

impl BodyReader<'_> {
    /// Reads the body. `new_timer` gives a file its time limit again, as long as it keeps coming.
    pub async fn read<'t>(
        &mut self,
        mut incoming: Incoming<'_>,
        timer: &mut Timer<'t>,
        new_timer: impl Fn() -> Timer<'t>,
    ) -> Result<(Bytes, Extent), Failure> {
        let end = self.receive(&mut incoming, timer, new_timer).await?;
        if let End::Marked = end {
            incoming.close();
        } else {
            drop(incoming);
        }
        let rules = DecodeLimits { limit: self.limit.0, may_end_at_flush: matches!(end, End::Marked) };
        if self.spool.is_none() {
            let raw = Bytes::from(std::mem::take(&mut self.buffer));
            match compression::decode(self.head, &raw, DecodeLimits { limit: rules.limit.min(OWN_BYTES), ..rules }) {
                Err(DecodeError::TooLarge(_)) if rules.limit > OWN_BYTES => self.buffer = raw.into(),
                decoded => return self.judge(decoded, end),
            }
        }
        Box::pin(self.finish_on_disk(end, rules, timer)).await
    }

    async fn receive<'t>(
        &mut self,
        incoming: &mut Incoming<'_>,
        timer: &mut Timer<'t>,
        new_timer: impl Fn() -> Timer<'t>,
    ) -> Result<End, Failure> {
        let may_truncate = matches!(self.kind, BodyKind::Start(_));
        self.declared = incoming.length().map(|length| usize::try_from(length).unwrap_or(usize::MAX));
        if self.declared > Some(self.limit.0) && !may_truncate {
            return Err(self.too_large());
        }
        let allowance = if self.declared > Some(OWN_BYTES) { BUFFER_BYTES } else { OWN_BYTES };
        self.buffer.reserve_exact(self.declared.unwrap_or(0).min(allowance));
        let mut has_disk = true;
        loop {
            // A page that is only slow can do without a temporary folder, which a container may lack.
            if timer.is_stalled() && has_disk && self.spool.is_none() && self.buffer.len() > BUFFER_BYTES {
                let folder = self.folder.clone();
                self.spool = Box::pin(self.on_disk(move || Spool::new(folder))).await.ok();
                has_disk = self.spool.is_some();
            }
            let allowance = if self.spool.is_some() { BUFFER_BYTES } else { allowance };
            if self.buffer.len() > allowance {
                self.spool = Some(Box::pin(self.spill()).await?);
            }
            let before = self.buffer.len();
            let next = incoming.read(&mut self.buffer);
            let next = timer.limit(async {
                match before {
                    ..=BUFFER_BYTES => next.await,
                    _ => tokio::time::timeout(LOOK_EVERY, next).await.unwrap_or(Ok(BodyProgress::More)),
                }
            });
            let (progress, strides) = (next.await?, self.received / FILE_STRIDE);
            self.received += self.buffer.len() - before;
            if matches!(self.kind, BodyKind::File) && self.received / FILE_STRIDE > strides {
                *timer = new_timer();
            }
            match progress {
                _ if self.received > self.limit.0 && may_truncate => return Ok(End::OverLimit),
                _ if self.received > self.limit.0 => return Err(self.too_large()),
                Ok(BodyProgress::More) => {}
                Ok(BodyProgress::Ended) => return Ok(End::Marked),
                Ok(BodyProgress::Closed) => return Ok(End::Closed),
                Err(failure) => return Ok(End::Broken(failure)),
            }
        }
    }

    fn on_disk<T: Send + 'static, W: FnOnce() -> io::Result<T> + Send + 'static>(
        &self,
        work: W,
    ) -> impl Future<Output = Result<T, Failure>> + use<T, W> {
        let (task, folder) = (tokio::task::spawn_blocking(work), self.folder.clone());
        async move { task.await.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| folder.failure(&error)) }
    }

    /// Empties the buffer into the spool, and returns that.
    async fn spill(&mut self) -> Result<Spool, Failure> {
        let buffer = std::mem::replace(&mut self.buffer, Vec::with_capacity(2 * BUFFER_BYTES));
        let (spool, folder) = (self.spool.take(), self.folder.clone());
        self.on_disk(move || {
            let mut spool = spool.map_or_else(|| Spool::new(folder), Ok)?;
            spool.write_all(&buffer).map(|()| spool)
        })
        .await
    }

    async fn finish_on_disk(
        &mut self,
        end: End,
        rules: DecodeLimits,
        timer: &mut Timer<'_>,
    ) -> Result<(Bytes, Extent), Failure> {
        let (raw, head) = (self.spill().await?, self.head.clone());
        let decoded = self.on_disk(move || Ok(compression::decode(&head, &raw, rules))).await?;
        let (spool, extent) = self.judge(decoded, end)?;
        // A small file is shown to the middlewares and the cache, however slowly it came.
        if let (SpoolFile::Named(file), true) = (&spool.handle, spool.size() > OWN_BYTES) {
            return Ok((Bytes::new(), Extent::OnDisk(file.clone())));
        }
        // No room is held while waiting for room, so two bodies never wait for each other.
        let room = self.bodies.pool.clone().acquire_many_owned(units(spool.size().min(self.limit.0)));
        let room = timer.off_the_clock(room).await.expect("the pool is never closed");
        let bytes = self.on_disk(move || spool.to_vec()).await?;
        Ok((Bytes::from_owner(Pooled { bytes, _room: room }), extent))
    }

    fn judge<B: CodedBody>(&self, decoded: Result<B, DecodeError<B>>, end: End) -> Result<(B, Extent), Failure> {
        let takes_part = matches!(self.kind, BodyKind::Page)
            && !self.head.request.options.fail_on_dataloss.unwrap_or(self.bodies.fails_on_dataloss);
        match (decoded, end) {
            (Ok(body), End::Marked | End::Closed | End::OverLimit)
            | (Err(DecodeError::CutOff(body)), End::OverLimit) => Ok((body, Extent::Whole)),
            // The server gave the length from before compression.
            (Ok(body), End::Broken(_)) if self.declared == Some(body.size()) => Ok((body, Extent::Whole)),
            (Err(DecodeError::TooLarge(start)), _) if matches!(self.kind, BodyKind::Start(_)) => {
                Ok((start, Extent::Whole))
            }
            (Err(DecodeError::TooLarge(_)), _) => Err(self.too_large()),
            (Ok(part) | Err(DecodeError::CutOff(part)), _) if takes_part => Ok((part, Extent::CutShort)),
            (Err(DecodeError::Corrupt(error)), _) if error.raw_os_error().is_some() => Err(self.folder.failure(&error)),
            (_, End::Broken(failure)) => Err(failure),
            (Err(DecodeError::CutOff(_)), _) => {
                Err(Failure::new(Cause::BrokenReply, "the compressed body ends too soon"))
            }
            (Err(DecodeError::Corrupt(error)), _) => Err(Failure::new(Cause::Undecodable, error)),
        }
    }

    fn too_large(&self) -> Failure {
        let cause = if let SpoolFolder::Store(_) = self.folder { Cause::FileTooLarge } else { Cause::TooLarge };
        Failure::new(cause, format_args!("it is over {}", self.limit))
    }
}
