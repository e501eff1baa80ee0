//! The way of one leased request, from its download to the commit that ends it.
//!
//! Visits run side by side and change nothing: all that one finds is in the [`Outcome`] it returns.

use std::sync::Arc;

use url::Url;

use super::gate::Gate;
use super::misses::Miss;
use crate::crawler::{Crawler, Fault, Outgoing, Output, Spider};
use crate::download::Downloader;
use crate::download::pace::Permit;
use crate::download::redirect::{self, Hop};
use crate::download::retry::{self, Verdict};
use crate::download::robots::Robots;
use crate::frontier::{Commit, Lease};
use crate::http::link::Shown;
use crate::http::{Cause, Failure, Refusal, Request, Response};

/// The parts that every visit uses.
pub struct Parts {
    pub crawler: Arc<Crawler>,
    pub gate: Gate,
    pub downloader: Downloader,
    pub robots: Option<Robots>,
    pub spider: Box<dyn Spider>,
}

#[derive(Default)]
pub struct Outcome {
    pub commit: Commit,
    pub misses: Vec<Miss>,
    /// The request ended in a response, of any status.
    pub answered: bool,
    pub callback_failed: bool,
}

impl Parts {
    /// `turn` is a failure if robots.txt has already ruled the request out.
    pub async fn visit(&self, lease: &Lease, turn: Result<Permit, Failure>) -> Outcome {
        let (Crawler { settings, stats, log, .. }, request) = (&*self.crawler, &lease.request);
        if lease.is_duplicate && !request.brings_cookie {
            return duplicate(request);
        }
        let result = match turn {
            Ok(mut permit) => self.downloader.fetch(request, &mut permit).await,
            Err(failure) => return Box::pin(self.fail(request, failure)).await,
        };
        match retry::judge(request, &result, settings) {
            Verdict::Keep => {}
            Verdict::GiveUp => stats.increment("retry/max_reached"),
            Verdict::TooLong(failure) => return Box::pin(self.fail(request, failure)).await,
            Verdict::Again(again) => {
                let failure = result.map_or_else(|failure| failure, |response| Cause::Status(response.status).into());
                log.debug(format_args!("will try {} again: {failure}", Shown(&request.url)));
                stats.increment("retry/count");
                return Box::pin(self.go_on(again, false)).await;
            }
        }
        let response = match result {
            Ok(response) => response,
            Err(failure) => return Box::pin(self.fail(request, failure)).await,
        };
        let hop = match redirect::next(&response, settings) {
            Some(Hop { request: Ok(hop), keeps_page: false }) => return Box::pin(self.redirect(hop)).await,
            Some(Hop { request: Err(failure), keeps_page: false }) => {
                return Box::pin(self.fail(request, failure)).await;
            }
            _ if lease.is_duplicate => return duplicate(request),
            hop => hop.and_then(|hop| hop.request.ok()),
        };
        // A page that is kept has its refresh as one more link.
        let link = hop.map(|hop| Request { redirects: Vec::new(), after: None, ..hop });
        Outcome { answered: true, ..self.deliver(response, link).await }
    }

    async fn redirect(&self, hop: Request) -> Outcome {
        match self.spider.should_follow(&hop.url).await {
            Ok(follow) => self.go_on(hop, !follow).await,
            Err(fault) => self.report("should_follow", &hop.url, &fault),
        }
    }

    async fn go_on(&self, next: Request, declined: bool) -> Outcome {
        match self.gate.admit(next, declined) {
            Ok(next) => Outcome { commit: Commit { next: Some(next), ..Commit::default() }, ..Outcome::default() },
            Err((refusal, next)) => self.fail(&next, refusal.into()).await,
        }
    }

    async fn deliver(&self, response: Response, link: Option<Request>) -> Outcome {
        let Crawler { settings, stats, .. } = &*self.crawler;
        stats.increment("response_received_count");
        let request = response.request.clone();
        let accepted = (200..300).contains(&response.status) || redirect::is_asked_for(&response, settings);
        if !accepted {
            let failure = Failure {
                cause: Cause::Status(response.status),
                detail: String::new(),
                response: Some(Box::new(response)),
            };
            return Box::pin(self.fail(&request, failure)).await;
        }
        let declined = match &link {
            Some(link) => !self.spider.should_follow(&link.url).await.unwrap_or(false),
            None => false,
        };
        let mut outcome = match self.spider.callback(&response).await {
            Ok(mut output) => {
                output.requests.extend(link.map(|request| Outgoing { request, declined }));
                self.gather(output, Some(&request))
            }
            Err(fault) => self.report(request.options.handler(), &request.url, &fault),
        };
        outcome.commit.delivered = true;
        outcome
    }

    async fn fail(&self, request: &Request, mut failure: Failure) -> Outcome {
        let mut outcome = match &request.options.errback {
            None => Outcome::default(),
            Some(name) => match self.spider.errback(request, &failure).await {
                Ok(output) => self.gather(output, Some(request)),
                Err(fault) => self.report(name, &request.url, &fault),
            },
        };
        self.downloader.gave_up(request, failure.cause);
        failure.response = None;
        outcome.misses.push(Miss { url: Ok(request.url.clone()), failure, is_start: request.depth == 0 });
        outcome
    }

    fn report(&self, callback: &str, url: &Url, fault: &Fault) -> Outcome {
        self.crawler.stats.increment("spider_exceptions/count");
        self.crawler.log.error(format_args!("{callback} failed on {}: {fault}", Shown(url)));
        Outcome { callback_failed: true, ..Outcome::default() }
    }

    /// Takes a call's requests through the gate. Start requests have no parent.
    pub fn gather(&self, output: Output, parent: Option<&Request>) -> Outcome {
        let is_start = parent.is_none();
        let depth = parent.map_or(0, |parent| parent.depth.saturating_add(1));
        let demotion = self.crawler.settings.depth_priority.saturating_mul(depth.try_into().unwrap_or(i32::MAX));
        let mut misses: Vec<Miss> = (output.bad_links.into_iter())
            .map(|link| Miss { url: Err(link), failure: Refusal::BadUrl.into(), is_start })
            .collect();
        let mut requests = Vec::with_capacity(output.requests.len());
        for Outgoing { request, declined } in output.requests {
            let request = Request { depth, priority: request.priority.saturating_sub(demotion), ..request };
            match self.gate.admit(request, declined) {
                Ok(request) => requests.push(request),
                Err((refusal, request)) => {
                    misses.push(Miss { url: Ok(request.url), failure: refusal.into(), is_start })
                }
            }
        }
        Outcome {
            commit: Commit { requests, items: output.items, store: output.store, ..Commit::default() },
            misses,
            ..Outcome::default()
        }
    }
}

/// It is reported under the URL that the spider asked for.
fn duplicate(request: &Request) -> Outcome {
    let failure = Failure::new(Cause::RedirectedToSeen, Shown(&request.url));
    Outcome {
        misses: vec![Miss {
            url: Ok(request.redirects.first().unwrap_or(&request.url).clone()),
            failure,
            is_start: false,
        }],
        ..Outcome::default()
    }
}
