//! Pages that need a browser.

mod crawl;
mod guards;
mod loading;
mod playwright;
mod steps;

use crate::support::*;

/// A script that fills its page from `/api` and the page's own path.
const FILL: &str = "fetch('/api' + location.pathname).then(r => r.json()).then(d => {
    document.title = d.title; root.innerHTML = (d.links ?? []).map(l => `<a href='${l}'>x</a>`).join('') })";

/// Returns an empty shell with this script.
fn app(script: &str) -> Vec<u8> {
    app_with("", script, &[])
}

fn app_with(body: &str, script: &str, headers: &[&str]) -> Vec<u8> {
    let headers = [&["Content-Type: text/html; charset=utf-8"], headers].concat();
    reply(
        200,
        &headers,
        format!("<!doctype html><title>loading</title><body><div id=root></div>{body}<script>{script}</script>"),
    )
}

fn javascript(source: &str, headers: &[&str]) -> Vec<u8> {
    reply(200, &[&["Content-Type: text/javascript"], headers].concat(), source)
}

/// Renders every page of a site with the spider `tree`.
fn rendered(site: &Site, words: &str) -> Run {
    crawl("tree", &format!("{} -s RENDER=always -s DOWNLOAD_TIMEOUT=40 {words}", site.url("/")))
}

/// Has the spider `stepping`, whose only domain is `localhost`, make these requests.
fn requested(site: &Site, requests: Value, words: &str) -> Run {
    site.json("/plan", requests);
    PYTHON.crawl("stepping", &format!("{} -s DOWNLOAD_TIMEOUT=40 {words}", site.url("/plan")))
}
