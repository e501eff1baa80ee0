//! A call's output as JSON for people to read and compare, less its secrets.

use serde_json::{Map, Value, json};

use crate::context::{Fault, Output};
use crate::model::Request;
use crate::secrets::Secrets;
use crate::secrets::is_secret_header;

/// Returns a request's URL, and whatever else is not the default.
pub fn request_as_json(request: &Request) -> Value {
    let options = &request.options;
    let mut fields = Map::from_iter([("url".into(), request.url.as_str().into())]);
    if let Ok(Value::Object(all)) = serde_json::to_value(options) {
        fields.extend(all);
    }
    if let Some(headers) = fields.get_mut("headers") {
        let shown = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
            format!(
                "{name}: {}",
                if is_secret_header(name.as_str()) {
                    "REDACTED".into()
                } else {
                    String::from_utf8_lossy(value.as_bytes())
                }
            )
        };
        *headers = options.headers.0.iter().map(shown).collect();
    }
    if let Some(cookies) = fields.get_mut("cookies") {
        *cookies = options.cookies.iter().map(|(name, _)| format!("{name}=REDACTED")).collect();
    }
    if let Some(cookies) = fields.get_mut("set_cookies") {
        let name = |cookie: &String| format!("{}=REDACTED", cookie.split('=').next().unwrap_or_default());
        *cookies = options.set_cookies.iter().map(name).collect();
    }
    // A key differs in every run, and the other is no choice of the spider's.
    fields.retain(|name, _| name != "key" && name != "as_in_scrapy");
    let mut secrets = Secrets::default();
    secrets.learn_from_request(request);
    if !options.body.is_empty() {
        // A multipart boundary is a hash of the body, secrets and all.
        let boundary = options
            .headers
            .0
            .get("content-type")
            .and_then(|value| Some(value.to_str().ok()?.split_once("boundary=")?.1));
        secrets.add(boundary.unwrap_or_default());
        fields.insert("body".into(), String::from_utf8_lossy(&options.body).into());
    }
    let mut value = Value::Object(fields);
    secrets.scrubber().json(&mut value);
    value
}

/// Returns a call's output or its error. It also commits the call's changes to the store, for the calls that follow.
pub fn output_as_json(result: Result<Output, Fault>) -> Value {
    let output = match result {
        Ok(output) => output,
        Err(fault) => return json!({ "error": without_line(&fault) }),
    };
    output.stores.into_iter().for_each(|transaction| transaction.commit());
    let items: Vec<Value> = output
        .items
        .iter()
        .map(|item| serde_json::from_str(item.json()).unwrap_or_else(|_| item.json().into()))
        .collect();
    let requests: Vec<Value> = output
        .requests
        .iter()
        .filter(|outgoing| !outgoing.declined)
        .map(|outgoing| request_as_json(&outgoing.request))
        .collect();
    let mut json = json!({ "items": items, "requests": requests });
    if let Some(fault) = output.control.errors.iter().chain(&output.control.fatal).next() {
        json["error"] = without_line(fault).into();
    }
    json
}

/// Returns an error's message less its place, whose line would change with every edit above it.
fn without_line(fault: &Fault) -> String {
    fault.to_string().rsplit_once(" (at ").map_or(fault.to_string(), |(message, _)| message.into())
}
