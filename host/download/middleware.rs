//! The downloader middlewares, around one download.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::pace::DownloadSlot;
use super::{Fetcher, Purpose, retry};
use crate::context::{Action, Fault, Reply};
use crate::model::{Admitted, Cause, Extent, Failure, Options, Request, Response};

pub enum Obtained {
    /// The result, with the leased request if the middlewares have changed how often it is tried.
    Result(Result<Response, Failure>, Option<Box<Request>>),
    /// A middleware wants this request instead of the leased one.
    Instead(Box<Request>),
    /// A middleware has made these requests, and has ended the leased one or put it back.
    New(Option<Box<Request>>, Vec<Request>),
}

fn response(request: &Arc<Admitted>, Reply { status, headers, body }: Reply) -> Response {
    Response::new(request.clone(), status, headers, body)
}

/// Returns the request that a middleware wants instead of the leased one. The headers and cookies that
/// middlewares added for this try are taken off again. They may be secrets, which a job would keep, and the
/// middlewares see the new request when it is sent.
fn instead(mut other: Request, leased: &Request, edited: &Request) -> Obtained {
    let (own, added, options) = (&leased.options, &edited.options, Arc::make_mut(&mut other.options));
    for name in added.headers.0.keys() {
        if options.headers.0.get_all(name) == added.headers.0.get_all(name) {
            options.headers.0.remove(name);
            own.headers.0.get_all(name).iter().for_each(|value| _ = options.headers.0.append(name, value.clone()));
        }
    }
    options.cookies.retain(|cookie| own.cookies.contains(cookie) || !added.cookies.contains(cookie));
    Obtained::Instead(other.into())
}

fn later(leased: &Request, time: Duration) -> Box<Request> {
    Request { not_before: Some(SystemTime::now() + time), ..retry::again(leased) }.into()
}

/// Returns the leased request with the edited options for retrying, if they differ from its own.
fn with_tries_of(edited: &Options, leased: &Request) -> Option<Box<Request>> {
    let (&Options { dont_retry, retry_times, .. }, own) = (edited, &leased.options);
    let options = || Arc::new(Options { dont_retry, retry_times, ..Options::clone(own) });
    let differs = (dont_retry, retry_times) != (own.dont_retry, own.retry_times);
    differs.then(|| Request { options: options(), ..leased.clone() }.into())
}

impl Fetcher {
    /// Downloads a robots.txt with the headers and the proxy that the middlewares which ask to see it would give a page.
    /// They cannot answer it or send it elsewhere.
    pub(super) async fn robots_through_middlewares(
        &self,
        request: &Arc<Admitted>,
        slot: &mut DownloadSlot,
    ) -> Result<Response, Failure> {
        let mut edited = Request::clone(request);
        for middleware in self.middlewares.iter().filter(|middleware| middleware.sees_robots_txt()) {
            middleware
                .process_request(&mut edited)
                .await
                .map_err(|fault| Failure::new(Cause::RobotsUnreachable, fault))?;
        }
        let Options { headers, without_headers, proxy, .. } = Arc::unwrap_or_clone(edited.options);
        let options = Arc::new(Options { headers, without_headers, proxy, ..Options::clone(&request.options) });
        let edited = self.gate.admit(Request { options, ..Request::clone(request) }, Purpose::Robots);
        self.download(&Arc::new(edited.map_err(|(refusal, _)| refusal)?), Purpose::Robots, slot).await
    }

    pub(super) async fn through_middlewares(
        &self,
        leased: &Arc<Admitted>,
        slot: &mut DownloadSlot,
    ) -> Result<Obtained, Fault> {
        let dropped = |reason| Ok(Obtained::Result(Err(Failure::new(Cause::Dropped, reason)), None));
        let (mut edited, mut reply) = (Request::clone(leased), None);
        for middleware in &self.middlewares {
            match middleware.process_request(&mut edited).await? {
                Action::Continue => continue,
                Action::Respond(given) => reply = Some(given),
                Action::Reschedule(other) => return Ok(instead(*other, leased, &edited)),
                Action::Schedule(others) => return Ok(Obtained::New(None, others)),
                Action::Wait(time, others) => return Ok(Obtained::New(Some(later(leased, time)), others)),
                Action::Drop(reason) => return dropped(reason),
            }
            break;
        }
        // Another URL has its own host's pace and its own line in robots.txt.
        if edited.url != leased.url && reply.is_none() {
            return Ok(instead(edited.clone(), leased, &edited));
        }
        let request = match self.admit(edited) {
            Ok(request) => Arc::new(request),
            Err((refusal, _)) => return Ok(Obtained::Result(Err(refusal.into()), None)),
        };
        let mut result = match reply {
            Some(reply) => Ok(response(&request, reply)),
            None => self.download(&request, Purpose::Page, slot).await,
        };
        for middleware in self.middlewares.iter().rev() {
            let action = match &result {
                Ok(response) => middleware.process_response(response).await?,
                Err(failure) => middleware.process_failure(&request, failure).await?,
            };
            match action {
                Action::Continue => {}
                Action::Respond(reply) => {
                    // A large file shows no body, so a reply with none stands for that file.
                    let exchange = result.as_ref().map(|old| old.exchange.clone()).unwrap_or_default();
                    let on_disk = result
                        .ok()
                        .map(|old| old.extent)
                        .filter(|extent| matches!(extent, Extent::OnDisk(_)) && reply.body.is_empty());
                    result =
                        Ok(Response { extent: on_disk.unwrap_or_default(), exchange, ..response(&request, reply) });
                }
                Action::Reschedule(other) => return Ok(instead(*other, leased, &request)),
                Action::Schedule(others) => return Ok(Obtained::New(None, others)),
                Action::Wait(time, others) => return Ok(Obtained::New(Some(later(leased, time)), others)),
                Action::Drop(reason) => return dropped(reason),
            }
        }
        Ok(Obtained::Result(result, with_tries_of(&request.options, leased)))
    }
}
