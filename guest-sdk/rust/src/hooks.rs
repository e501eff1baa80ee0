//! This module implements a component's exports, which carry a hook's JSON to the author's method, and back.

use std::marker::PhantomData;

use serde_json::value::RawValue;

use crate::__private::bindings::exports::wasmcrawl::plugin::{hooks, manifest};
use crate::exports::{Hooked, new_instance, with_instance};
use crate::imports::output;
use crate::messages::{HookAnswer, HookInput, ManifestDetails, Reply, to_json};
use crate::{Action, Component, Error, Failure, Item, Outgoing, Output, Produced, Response, Result, Verdict, json};

pub struct ComponentPlugin<C>(PhantomData<C>);

impl<C: Component + Hooked> manifest::Guest for ComponentPlugin<C> {
    fn describe() -> manifest::Description {
        let details = ManifestDetails {
            hooks: C::HOOKS.into(),
            arguments: C::SETTINGS.into(),
            stateless: C::STATELESS,
            settings: json!({}),
            namespaces: json!({}),
            ..ManifestDetails::default()
        };
        manifest::Description {
            kind: "component".into(),
            name: C::NAME.into(),
            allowed_domains: Vec::new(),
            details: to_json(&details),
        }
    }
}

impl<C: Component + Hooked> hooks::Guest for ComponentPlugin<C> {
    fn call(hook: String, input: String) -> Result<String, String> {
        if hook == "init" {
            new_instance::<C>();
        }
        with_instance(|component: &mut C| call(component, &hook, input)).map_err(|error| error.to_string())
    }
}

fn verdict(verdict: Verdict) -> String {
    match verdict {
        Verdict::Keep => String::new(),
        Verdict::Drop(reason) => to_json(&HookAnswer { drop: Some(reason), ..HookAnswer::default() }),
    }
}

fn action(action: Action, changed: Option<Outgoing>) -> String {
    let mut answer = HookAnswer { request: changed, ..HookAnswer::default() };
    match action {
        Action::Continue => {}
        Action::Drop(reason) => answer.drop = Some(reason),
        Action::Reschedule(request) => answer.reschedule = Some(request),
        Action::Respond { status, headers, body } => answer.respond = Some(Reply { status, headers, body }),
    }
    to_json(&answer)
}

fn call(component: &mut impl Component, hook: &str, input: String) -> Result<String> {
    if hook == "init" {
        return Ok(component.init()?.to_string());
    }
    if hook == "process_item" {
        let mut item = Item::of(input);
        let decided = component.process_item(&mut item)?;
        if item.is_changed {
            Error::from_host(output::item(&item.json))?;
        }
        return Ok(verdict(decided));
    }
    let HookInput { url, status, reason, request, failure, item, items, requests } = serde_json::from_str(&input)?;
    let text = |json: Option<Box<RawValue>>| json.map(|json| String::from(Box::<str>::from(json))).unwrap_or_default();
    let page = &Response { url: url.unwrap_or_default(), status: status.unwrap_or_default() };
    let (item, out) = (&Item::of(text(item)), &mut Output(()));
    match hook {
        "process_request" => {
            let mut edited = request.clone();
            return Ok(action(
                component.process_request(&mut edited)?,
                Some(edited).filter(|edited| *edited != request),
            ));
        }
        "process_response" => return Ok(action(component.process_response(&request, page)?, None)),
        "process_failure" => {
            return Ok(action(component.process_failure(&request, &Failure::parse(&text(failure))?)?, None));
        }
        "process_input" => return component.process_input(page).map(verdict),
        "process_output" => {
            let mut output =
                Produced { items: items.into_iter().map(|json| Item::of(text(Some(json)))).collect(), requests };
            component.process_output(status.map(|_| page), &mut output)?;
            let items = output.items.into_iter().map(|item| RawValue::from_string(item.json));
            let items = Some(items.collect::<Result<_, _>>()?);
            return Ok(to_json(&HookAnswer { items, requests: Some(output.requests), ..HookAnswer::default() }));
        }
        "engine_started" => component.engine_started(),
        "engine_stopped" => component.engine_stopped(),
        "spider_opened" => component.spider_opened(out),
        "spider_idle" => component.spider_idle(out),
        "spider_closed" => component.spider_closed(&reason, out),
        "spider_error" => component.spider_error(&page.url, &reason),
        "request_scheduled" => component.request_scheduled(&page.url),
        "request_dropped" => component.request_dropped(&page.url, &reason),
        "response_received" => component.response_received(&page.url, page.status),
        "item_scraped" => component.item_scraped(item),
        "item_dropped" => component.item_dropped(item, &reason),
        "item_error" => component.item_error(item, &reason),
        _ => Ok(()),
    }
    .map(|()| String::new())
}
