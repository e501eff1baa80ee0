//! This module implements the plugin's exports, in terms of the author's spider.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

use serde::de::DeserializeOwned;

use crate::__private::bindings::exports::wasmcrawl::plugin::{hooks, manifest};
use crate::__private::spider::exports::wasmcrawl::plugin::spider;
use crate::imports::host;
use crate::messages::{HookInput, ManifestDetails, to_json};
use crate::{Context, Failure, Output, Request, Response, Result, Spider, StartUrls};

#[derive(Clone, Copy)]
pub enum Event<'a> {
    Response(&'a Response),
    Failure(&'a Failure),
}

/// This trait names the hooks that the author wrote. The macros implement it.
pub trait Hooked {
    const HOOKS: &[&str];
}

/// This trait calls a callback by its name. `#[spider]` implements it.
pub trait Dispatch: Spider + Hooked {
    const HANDLERS: &[&str];

    /// Returns `None` if there is no such callback.
    fn dispatch(&mut self, name: &str, state: &str, event: Event<'_>, out: &mut Output) -> Option<Result<()>>;
}

pub fn state<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).context("the request's state does not fit the callback's last parameter")
}

/// This holds the start requests that are still to come, and how many have gone.
struct Starts {
    requests: Box<dyn Iterator<Item = Request>>,
    taken: u64,
}

thread_local! {
    static INSTANCE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    static STARTS: RefCell<Option<Starts>> = const { RefCell::new(None) };
}

pub struct Plugin<S>(PhantomData<S>);

impl<S: Dispatch> Plugin<S> {
    fn with<T>(act: impl FnOnce(&mut S) -> T) -> T {
        with_instance(act)
    }

    fn handle(name: &str, state: &str, event: Event<'_>) -> Result<(), String> {
        let result = Self::with(|spider| spider.dispatch(name, state, event, &mut Output(())));
        result.ok_or_else(|| format!("the spider has no callback named {name}"))?.map_err(|error| error.to_string())
    }
}

pub(crate) fn new_instance<S: Default + 'static>() {
    report_panics();
    INSTANCE.set(Some(Box::new(S::default())));
}

pub(crate) fn with_instance<S: 'static, T>(act: impl FnOnce(&mut S) -> T) -> T {
    INSTANCE.with_borrow_mut(|value| {
        act(value.as_mut().and_then(|value| value.downcast_mut()).expect("the host calls init first"))
    })
}

fn report_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        let place = panic.location().map(|location| format!(" (at {location})")).unwrap_or_default();
        host::abort(&format!("panic: {message}{place}"));
    }));
}

impl<S: Dispatch> manifest::Guest for Plugin<S> {
    fn describe() -> manifest::Description {
        report_panics();
        let details = ManifestDetails {
            start_urls: S::START_URLS.into(),
            callbacks: S::HANDLERS.into(),
            hooks: S::HOOKS.into(),
            arguments: S::ARGUMENTS.into(),
            settings: S::settings(),
            namespaces: S::NAMESPACES.iter().copied().collect(),
            rules: S::rules(),
            sitemap_rules: S::sitemap_rules(),
            sitemap_follow: S::SITEMAP_FOLLOW.into(),
            stateless: S::STATELESS,
            may_leave_domains: S::MAY_LEAVE_DOMAINS,
        };
        manifest::Description {
            kind: "spider".into(),
            name: S::NAME.into(),
            allowed_domains: S::ALLOWED_DOMAINS.iter().map(|&domain| domain.into()).collect(),
            details: to_json(&details),
        }
    }
}

impl<S: Dispatch> spider::Guest for Plugin<S> {
    fn init() -> Result<(), String> {
        new_instance::<S>();
        Self::with(S::init).map_err(|error| error.to_string())
    }

    fn start(skip: u64, limit: u32) -> Result<u32, String> {
        let Starts { mut requests, taken } = match STARTS.take().filter(|starts| starts.taken <= skip) {
            Some(starts) => starts,
            None => Self::with(|spider| {
                let requests = spider.start(StartUrls::default()).map_err(|error| error.to_string())?;
                Ok::<_, String>(Starts { requests: Box::new(requests.into_iter().fuse()), taken: 0 })
            })?,
        };
        let mut sent = 0;
        for request in requests.by_ref().skip((skip - taken) as usize).take(limit as usize) {
            request.send()?;
            sent += 1;
        }
        STARTS.set(Some(Starts { requests, taken: skip + u64::from(sent) }));
        Ok(sent)
    }

    fn callback(name: String, state: String, url: String, status: u16) -> Result<(), String> {
        Self::handle(&name, &state, Event::Response(&Response { url, status }))
    }

    fn errback(name: String, state: String, failure: String) -> Result<(), String> {
        Self::handle(&name, &state, Event::Failure(&Failure::parse(&failure).map_err(|error| error.to_string())?))
    }
}

impl<S: Dispatch> hooks::Guest for Plugin<S> {
    fn call(hook: String, input: String) -> Result<String, String> {
        let out = &mut Output(());
        let called = Self::with(|spider| {
            match hook.as_str() {
                "should_follow" => {
                    let urls: Vec<String> = serde_json::from_str(&input)?;
                    return Ok(serde_json::to_string(
                        &urls.iter().map(|url| spider.should_follow(url)).collect::<Vec<_>>(),
                    )?);
                }
                "spider_opened" => spider.spider_opened(out),
                "spider_idle" => spider.spider_idle(out),
                "spider_closed" => spider.spider_closed(&serde_json::from_str::<HookInput>(&input)?.reason, out),
                _ => Ok(()),
            }
            .map(|()| String::new())
        });
        called.map_err(|error| error.to_string())
    }
}
