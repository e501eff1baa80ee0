//! A downloader middleware that does what each URL's path tells it to.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Meddler;

fn page(title: &str) -> Action {
    Action::Respond { status: 200, headers: Vec::new(), body: format!("<title>{title}</title>") }
}

#[component]
impl Component for Meddler {
    const NAME: &str = "meddler";

    fn process_request(&mut self, request: &mut Outgoing) -> Result<Action> {
        request.set_header("X-Saw", request.headers.len().to_string());
        if let Some((_, to)) = request.url.split_once("/move?") {
            request.url = to.into();
        } else if request.url.ends_with("/host") {
            request.set_header("Host", "elsewhere");
        } else if request.url.ends_with("/made") {
            return Ok(page("made"));
        } else if request.url.ends_with("/drop") {
            return Ok(Action::Drop("as asked".into()));
        }
        Ok(Action::Continue)
    }

    fn process_response(&mut self, request: &Outgoing, page: &Response) -> Result<Action> {
        let mut again = request.clone();
        again.url = page.header("X-Instead").unwrap_or_default();
        Ok(if again.url.is_empty() { Action::Continue } else { Action::Reschedule(again) })
    }

    fn process_failure(&mut self, _: &Outgoing, failure: &Failure) -> Result<Action> {
        Ok(page(&failure.cause))
    }
}
