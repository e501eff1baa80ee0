//! This module runs a pipeline, a middleware or an extension in a plugin.

use std::sync::Arc;

use async_trait::async_trait;

use super::call::{Inputs, PluginConfig};
use super::instance::Instance;
use super::limits::Limits;
use super::manifest::Details;
use super::messages::{FailureView, HookAnswer, HookInput, RequestView, to_json};
use super::pool::{CallSubject, Exports, Hooks, InstancePool};
use super::{Loader, Plugin};
use crate::context::{
    Action, Crawler, DownloaderMiddleware, Fault, ItemContext, ItemPipeline, Listener, Log, Outgoing, Output, Signal,
    SignalKind, SpiderMiddleware, Transaction, Verdict,
};
use crate::document::Spent;
use crate::model::{Failure, Item, Request, Response};

struct ComponentExports {
    hooks: Hooks,
    declines: bool,
}

impl Exports for ComponentExports {
    async fn open(instance: &mut Instance) -> Result<Self, Fault> {
        let hooks = Hooks::of(instance)?;
        Ok(Self { hooks, declines: hooks.call(instance, "init", String::new()).await?.map_err(Fault::new)? == "false" })
    }
}

#[derive(Clone)]
pub struct WasmComponent {
    name: Arc<str>,
    pool: Arc<InstancePool<ComponentExports>>,
    /// A component that uses its store takes that before its instance. The other order could deadlock with a request
    /// that holds the store and has more items to go.
    uses_store: bool,
}

impl WasmComponent {
    /// Returns `None` if it declines.
    pub async fn from_crawler(loader: &Loader, plugin: &Plugin, crawler: &Crawler) -> anyhow::Result<Option<Self>> {
        let (name, details) = (&plugin.manifest.name, &plugin.manifest.details);
        let table = crawler.settings.components.0.get(name).and_then(|table| table.as_object()).into_iter().flatten();
        let given: Vec<_> = table.map(|(key, value)| (key.clone(), value.to_string())).collect();
        let inputs =
            Inputs { arguments: plugin.manifest.arguments(&given).map_err(anyhow::Error::msg)?, ..Inputs::default() };
        let log = Log::of(&format!("{}/{name}", crawler.name)).down_to(crawler.settings.log_level);
        // Its requests go to the spider's first callback.
        let details = Details { callbacks: vec!["parse".into()], ..details.clone() };
        let mut config = PluginConfig::new(
            Limits::of(&crawler.settings),
            log,
            crawler.store(&format!("plugin/{name}")),
            inputs,
            details,
        );
        config.html_tree = crawler.settings.html_tree;
        let pool = InstancePool::<ComponentExports>::new(
            loader.code(plugin)?,
            Arc::new(config.with_stats(crawler.stats.clone(), format!("component/{name}"))),
        );
        let component = Self { name: name.as_str().into(), uses_store: pool.imports("store"), pool };

        let mut store = component.store().await;
        let (declines, _) =
            component.pool.call(CallSubject::default(), &mut store, async |_, opened| Ok(Ok(opened.declines))).await?;
        store.into_iter().for_each(Transaction::commit);
        if !declines {
            crawler.signals.connect(Arc::new(component.clone()));
        }
        Ok((!declines).then_some(component))
    }

    async fn store(&self) -> Option<Transaction> {
        if self.uses_store { Some(self.pool.config.store.begin().await) } else { None }
    }

    async fn call(
        &self,
        hook: &'static str,
        input: String,
        subject: CallSubject<'_>,
        store: &mut Option<Transaction>,
    ) -> Result<(HookAnswer, Output), Fault> {
        let called = self.pool.call(subject, store, async move |instance, opened| {
            let answer = opened.hooks.call(instance, hook, input).await?;
            Ok(answer.and_then(|json| {
                if json.is_empty() {
                    Ok(HookAnswer::default())
                } else {
                    instance.call().parse_json(&json).map_err(|error| error.to_string())
                }
            }))
        });
        called.await.map_err(|fault| fault.reworded(format!("{}: {fault}", self.name)))
    }

    /// Outside a pipeline, what a hook changes in its store counts as soon as it returns.
    async fn decide(
        &self,
        hook: &'static str,
        input: impl FnOnce() -> HookInput,
        subject: CallSubject<'_>,
    ) -> Result<(HookAnswer, Output), Fault> {
        if !self.pool.config.details.has_hook(hook) {
            return Ok(Default::default());
        }
        let mut store = self.store().await;
        self.call(hook, to_json(&input()), subject, &mut store)
            .await
            .inspect(|_| store.into_iter().for_each(Transaction::commit))
    }
}

fn action(answer: HookAnswer, request: &Request) -> Result<Action, Fault> {
    Ok(match answer {
        HookAnswer { drop: Some(reason), .. } => Action::Drop(reason),
        HookAnswer { respond: Some(reply), .. } => Action::Respond(reply.into()),
        HookAnswer { reschedule: Some(view), .. } => {
            Action::Reschedule(view.applied_to(request).map_err(Fault::new)?.into())
        }
        HookAnswer { drop: None, respond: None, reschedule: None, .. } => Action::Continue,
    })
}

#[async_trait]
impl ItemPipeline for WasmComponent {
    async fn process_item(&self, item: &Item, context: &mut ItemContext) -> Result<Verdict, Fault> {
        let mut store = if self.uses_store { Some(context.take(&self.pool.config.store).await) } else { None };
        let called = self.call("process_item", item.json().into(), CallSubject::default(), &mut store).await;
        context.transactions.extend(store);
        let (answer, mut output) = called?;
        Ok(answer.drop.map_or_else(|| Verdict::Keep(output.items.pop().unwrap_or_else(|| item.clone())), Verdict::Drop))
    }
}

#[async_trait]
impl DownloaderMiddleware for WasmComponent {
    async fn process_request(&self, request: &mut Request) -> Result<Action, Fault> {
        let input = || HookInput::of_request(request);
        let (mut answer, _) = self.decide("process_request", input, CallSubject::default()).await?;
        if let Some(view) = answer.request.take() {
            *request = view.applied_to(request).map_err(Fault::new)?;
        }
        action(answer, request)
    }

    async fn process_response(&self, response: &Response) -> Result<Action, Fault> {
        let input = || HookInput {
            request: Some(RequestView::of(&response.request, 0)),
            ..HookInput::of_response(Some(response))
        };
        action(self.decide("process_response", input, CallSubject::of(response)).await?.0, &response.request)
    }

    async fn process_failure(&self, request: &Request, failure: &Failure) -> Result<Action, Fault> {
        let input = || HookInput { failure: Some(FailureView::of(request, failure)), ..HookInput::of_request(request) };
        action(self.decide("process_failure", input, CallSubject::default()).await?.0, request)
    }
}

#[async_trait]
impl SpiderMiddleware for WasmComponent {
    async fn process_input(&self, response: &Response) -> Result<Option<String>, Fault> {
        let input = || HookInput::of_response(Some(response));
        Ok(self.decide("process_input", input, CallSubject::of(response)).await?.0.drop)
    }

    async fn process_output(&self, response: Option<&Response>, output: &mut Output) -> Result<(), Fault> {
        let input = || {
            let requests: Vec<_> = (0..)
                .zip(&output.requests)
                .map(|(index, outgoing)| RequestView::of(&outgoing.request, index))
                .collect();
            let items: Vec<_> = output.items.iter().map(Item::fields).collect();
            HookInput { items: Some(items), requests: Some(requests), ..HookInput::of_response(response) }
        };
        let (answer, _) =
            self.decide("process_output", input, response.map(CallSubject::of).unwrap_or_default()).await?;
        if let Some(items) = answer.items {
            output.items = items
                .iter()
                .map(|json| Item::parse(json.get().into()))
                .collect::<Result<_, _>>()
                .map_err(Fault::new)?;
        }
        if let Some(views) = answer.requests {
            let blank = Request::new(
                response.map_or_else(|| "about:blank".parse().expect("a valid URL"), |response| response.url().clone()),
                Arc::default(),
            );
            // A changed request has a copy of what the middleware never saw, such as the spider's state.
            let (limits, mut copied) = (self.pool.config.limits, 0);
            let outgoing = |view: RequestView| {
                let found = view.index.and_then(|index| output.requests.get(index));
                let original = found.map_or(&blank, |found| &found.request);
                let request = view.applied_to(original).map_err(Fault::new)?;
                copied += request.url.as_str().len();
                if !Arc::ptr_eq(&request.options, &original.options) {
                    copied += request.options.heap_bytes();
                }
                if copied > limits.memory.0 {
                    return Err(Fault::new(format!("{}: {}", self.name, limits.fault(&Spent::Memory.into()))));
                }
                Ok(Outgoing { declined: found.is_some_and(|found| found.declined), request })
            };
            output.requests = views.into_iter().map(outgoing).collect::<Result<_, Fault>>()?;
        }
        Ok(())
    }
}

#[async_trait]
impl Listener for WasmComponent {
    fn hears(&self) -> Vec<SignalKind> {
        self.pool.config.details.signals().collect()
    }

    async fn hear(&self, signal: &Signal) -> Result<Output, Fault> {
        Ok(self.decide(signal.kind().name(), || HookInput::of_signal(signal), CallSubject::default()).await?.1)
    }
}
