//! A spider that is ready to run: its instances, and the calls that the engine makes.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use url::Url;
use wasmtime::component::{InstancePre, TypedFunc};

use super::call::{Effects, Setup};
use super::fault::{Fault, Limits};
use super::instance::{self, Instance, Sandbox};
use super::{Loader, Manifest, Plugin};
use crate::crawler::Crawler;
use crate::http::{Failure, Request, Response};

type LinkFilter = TypedFunc<(Vec<String>,), (Vec<bool>,)>;
type Answer<T> = (Result<T, String>,);

/// An instance with its exports looked up.
struct Worker {
    instance: Instance,
    start: TypedFunc<(u64, u32), Answer<u32>>,
    callback: TypedFunc<(String, String, String, u16), Answer<()>>,
    errback: TypedFunc<(String, String, String), Answer<()>>,
    should_follow: Option<LinkFilter>,
}

impl Worker {
    async fn should_follow(&mut self, urls: impl ExactSizeIterator<Item = &Url>) -> Result<Vec<bool>, Fault> {
        let count = urls.len();
        let Some(hook) = self.should_follow.filter(|_| count > 0) else { return Ok(Vec::new()) };
        let (answers,) = self.instance.run(hook, (urls.map(Url::to_string).collect(),)).await?;
        if answers.len() == count {
            Ok(answers)
        } else {
            Err(Fault::new("its should_follow did not answer for each URL"))
        }
    }

    /// Puts the requests of a callback that has succeeded to the spider's hook.
    async fn filter_output(&mut self, (answer,): Answer<()>) -> Result<Result<(), String>, Fault> {
        if answer.is_ok() && self.should_follow.is_some() {
            let mut requests = std::mem::take(&mut self.instance.call().effects.requests);
            let answers = self.should_follow(requests.iter().map(|outgoing| &outgoing.request.url)).await?;
            requests.iter_mut().zip(answers).for_each(|(outgoing, follow)| outgoing.declined = !follow);
            self.instance.call().effects.requests = requests;
        }
        Ok(answer)
    }
}

/// Instances are made as they are needed, up to the number of turns.
struct Pool {
    turns: Semaphore,
    idle: Mutex<Vec<Worker>>,
}

impl Pool {
    fn new(size: usize) -> Arc<Self> {
        Arc::new(Self { turns: Semaphore::new(size), idle: Mutex::default() })
    }
}

pub struct Spider {
    pub manifest: Manifest,
    code: InstancePre<Sandbox>,
    setup: Arc<Setup>,
    has_link_filter: bool,
    callbacks: Arc<Pool>,
    /// Start requests always come from one instance, which keeps its place among them.
    starts: Arc<Pool>,
}

impl Spider {
    pub fn new(
        loader: &Loader,
        plugin: &Plugin,
        crawler: &Crawler,
        arguments: BTreeMap<String, Option<String>>,
        start_urls: Vec<String>,
    ) -> anyhow::Result<Self> {
        let manifest = plugin.manifest.clone();
        let setup = Setup {
            limits: Limits::of(&crawler.settings),
            log: crawler.log.clone(),
            store: crawler.store.clone(),
            arguments,
            start_urls,
            callbacks: manifest.details.callbacks.clone(),
        };
        let starts = Pool::new(1);
        let callbacks = if manifest.details.stateless {
            Pool::new(std::thread::available_parallelism().map_or(1, usize::from))
        } else {
            starts.clone()
        };
        let code = loader.code(plugin)?;
        Ok(Self {
            manifest,
            has_link_filter: instance::exports(&code, "link-filter"),
            code,
            setup: Arc::new(setup),
            callbacks,
            starts,
        })
    }

    /// The start requests after the first `skip`, and how many the spider counts them as.
    pub async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Effects), Fault> {
        self.call(&self.starts, None, async |worker| Ok(worker.instance.run(worker.start, (skip, limit)).await?.0))
            .await
    }

    pub async fn callback(&self, response: &Response) -> Result<Effects, Fault> {
        let options = &response.request.options;
        let jar = options.cookie_jar.clone();
        let arguments = (options.callback().into(), state(&options.state), response.url().to_string(), response.status);
        let called = self.call(&self.callbacks, Some(response), async move |worker| {
            worker.instance.call().cookie_jar = jar;
            let answer = worker.instance.run(worker.callback, arguments).await?;
            worker.filter_output(answer).await
        });
        Ok(called.await?.1)
    }

    pub async fn errback(&self, name: &str, request: &Request, failure: &Failure) -> Result<Effects, Fault> {
        let (response, jar) = (failure.response.as_deref(), request.options.cookie_jar.clone());
        let facts = json!({
            "url": request.url,
            "cause": failure.cause.about().name,
            "message": failure.to_string(),
            "status": response.map(|response| response.status),
        });
        let arguments = (name.into(), state(&request.options.errback_state), facts.to_string());
        let called = self.call(&self.callbacks, response, async move |worker| {
            worker.instance.call().cookie_jar = jar;
            let answer = worker.instance.run(worker.errback, arguments).await?;
            worker.filter_output(answer).await
        });
        Ok(called.await?.1)
    }

    /// Asks the spider's hook about a redirect. Whatever else the hook does is dropped.
    pub async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        if !self.has_link_filter {
            return Ok(true);
        }
        let urls = [url.clone()];
        let asked = self.call(&self.callbacks, None, async move |worker| {
            Ok(Ok(worker.should_follow(urls.iter()).await? == [true]))
        });
        Ok(asked.await?.0)
    }

    /// Runs `act` as one call. An inner error is the spider's own, and its instance lives on. An
    /// outer one is a trap, and the instance is dropped. Either way the output is.
    async fn call<T>(
        &self,
        pool: &Pool,
        response: Option<&Response>,
        act: impl AsyncFnOnce(&mut Worker) -> Result<Result<T, String>, Fault>,
    ) -> Result<(T, Effects), Fault> {
        let _turn = pool.turns.acquire().await.expect("the semaphore is never closed");
        let idle = pool.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Box::pin(self.new_worker()).await?,
        };
        worker.instance.call().begin(response);
        let answer = act(&mut worker).await?;
        let effects = worker.instance.call().end();
        pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
        answer.map(|value| (value, effects)).map_err(Fault::new)
    }

    /// What `init` writes to the store becomes part of the instance's first call.
    async fn new_worker(&self) -> Result<Worker, Fault> {
        let mut instance = Instance::new(&self.code, self.setup.clone()).await?;
        let init: TypedFunc<(), Answer<()>> = instance.function("spider", "init")?;
        instance.run(init, ()).await?.0.map_err(Fault::new)?;
        Ok(Worker {
            start: instance.function("spider", "start")?,
            callback: instance.function("spider", "callback")?,
            errback: instance.function("spider", "errback")?,
            should_follow: self
                .has_link_filter
                .then(|| instance.function("link-filter", "should-follow"))
                .transpose()?,
            instance,
        })
    }
}

fn state(json: &Option<Box<RawValue>>) -> String {
    json.as_deref().map_or("null", RawValue::get).to_owned()
}
