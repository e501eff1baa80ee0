//! A spider that is ready to run: its instances, and the calls that the engine makes.

use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use serde_json::json;
use serde_json::value::RawValue;
use tokio::sync::Semaphore;
use url::Url;
use wasmtime::component::{InstancePre, TypedFunc};

use super::call::{Inputs, Setup};
use super::instance::{self, Instance, Sandbox};
use super::limits::Limits;
use super::{Loader, Plugin};
use crate::crawler::{Crawler, Fault, Output, Spider};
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
    async fn should_follow(&mut self, urls: Vec<String>) -> Result<Vec<bool>, Fault> {
        let count = urls.len();
        let Some(hook) = self.should_follow.filter(|_| count > 0) else { return Ok(Vec::new()) };
        let (answers,) = self.instance.run(hook, (urls,)).await?;
        if answers.len() == count {
            Ok(answers)
        } else {
            Err(Fault::new("its should_follow did not answer for each URL"))
        }
    }

    /// Puts the requests of a callback that has succeeded to the spider's hook.
    async fn filter_output(&mut self, (answer,): Answer<()>) -> Result<Result<(), String>, Fault> {
        if answer.is_ok() && self.should_follow.is_some() {
            let mut requests = std::mem::take(&mut self.instance.call().output.requests);
            let answers =
                self.should_follow(requests.iter().map(|outgoing| outgoing.request.url.to_string()).collect()).await?;
            requests.iter_mut().zip(answers).for_each(|(outgoing, follow)| outgoing.declined = !follow);
            self.instance.call().output.requests = requests;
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

pub struct WasmSpider {
    code: InstancePre<Sandbox>,
    setup: Arc<Setup>,
    has_link_filter: bool,
    callbacks: Arc<Pool>,
    /// Start requests always come from one instance, which keeps its place among them.
    starts: Arc<Pool>,
}

#[async_trait]
impl Spider for WasmSpider {
    async fn start(&self, skip: u64, limit: u32) -> Result<(u32, Output), Fault> {
        self.call(&self.starts, None, None, async move |worker| {
            Ok(worker.instance.run(worker.start, (skip, limit)).await?.0)
        })
        .await
    }

    async fn callback(&self, response: &Response) -> Result<Output, Fault> {
        let options = &response.request.options;
        let arguments = options
            .callback()
            .map(|name| (name.to_owned(), state(&options.state), response.url().to_string(), response.status));
        let limits = self.setup.limits;
        let called = self.call(&self.callbacks, Some(&response.request), Some(response), async move |worker| {
            let mut answer = Ok(());
            if let Some(arguments) = arguments {
                (answer,) = worker.instance.run(worker.callback, arguments).await?;
            }
            let answer = answer.and_then(|()| {
                worker.instance.call().play_role().map_err(|error| limits.fault(&error.into()).to_string())
            });
            worker.filter_output((answer,)).await
        });
        Ok(called.await?.1)
    }

    async fn errback(&self, request: &Request, failure: &Failure) -> Result<Output, Fault> {
        let (options, response) = (&request.options, failure.response.as_deref());
        let facts = json!({
            "url": request.url,
            "cause": failure.cause.about().name,
            "message": failure.to_string(),
            "status": response.map(|response| response.status),
        });
        let arguments = (options.errback.clone().unwrap_or_default(), state(&options.errback_state), facts.to_string());
        let called = self.call(&self.callbacks, Some(request), response, async move |worker| {
            let answer = worker.instance.run(worker.errback, arguments).await?;
            worker.filter_output(answer).await
        });
        Ok(called.await?.1)
    }

    /// Whatever else the spider's hook does is dropped.
    async fn should_follow(&self, url: &Url) -> Result<bool, Fault> {
        if !self.has_link_filter {
            return Ok(true);
        }
        let urls = vec![url.to_string()];
        Ok(self
            .call(&self.callbacks, None, None, async move |worker| Ok(Ok(worker.should_follow(urls).await? == [true])))
            .await?
            .0)
    }
}

impl WasmSpider {
    pub fn new(loader: &Loader, plugin: &Plugin, crawler: &Crawler, inputs: Inputs) -> anyhow::Result<Self> {
        let details = plugin.manifest.details.clone();
        let starts = Pool::new(1);
        let callbacks = if details.stateless {
            Pool::new(std::thread::available_parallelism().map_or(1, usize::from))
        } else {
            starts.clone()
        };
        let setup =
            Setup::new(Limits::of(&crawler.settings), crawler.log.clone(), crawler.store.clone(), inputs, details);
        let code = loader.code(plugin)?;
        Ok(Self {
            has_link_filter: instance::exports(&code, "link-filter"),
            code,
            setup: Arc::new(setup),
            callbacks,
            starts,
        })
    }

    /// Runs `act` as one call. An inner error is the spider's own, and its instance lives on. An
    /// outer one is a trap, and the instance is dropped. Either way the output is.
    async fn call<T>(
        &self,
        pool: &Pool,
        request: Option<&Request>,
        response: Option<&Response>,
        act: impl AsyncFnOnce(&mut Worker) -> Result<Result<T, String>, Fault>,
    ) -> Result<(T, Output), Fault> {
        let _turn = pool.turns.acquire().await.expect("the semaphore is never closed");
        let idle = pool.idle.lock().unwrap_or_else(PoisonError::into_inner).pop();
        let mut worker = match idle {
            Some(worker) => worker,
            None => Box::pin(self.new_worker()).await?,
        };
        worker.instance.call().begin(request, response);
        let answer = act(&mut worker).await?;
        let output = worker.instance.call().end();
        pool.idle.lock().unwrap_or_else(PoisonError::into_inner).push(worker);
        answer.map(|value| (value, output)).map_err(Fault::new)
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
