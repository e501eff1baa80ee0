//! `wasmcrawl view`

use std::io::Write;

use anyhow::{Context, Result, ensure};
use wasmcrawl::{Document, Log, Response};

use super::fetch::{PageFlags, check_status};

/// The page's scripts would show more than a spider gets, and would run with the rights of a local file.
const NO_SCRIPTS: &str =
    r#"<meta http-equiv="Content-Security-Policy" content="script-src 'none'; object-src 'none'; frame-src 'none'">"#;

pub async fn run(page: PageFlags) -> Result<()> {
    let response = page.fetch().await?;
    let text = Document::decode_body(&response);
    ensure!(!text.contains('\0'), "the page is not text; save it with `wasmcrawl fetch URL > FILE`");
    let is_html = match response.headers.get("content-type") {
        Some(kind) => String::from_utf8_lossy(kind.as_bytes()).to_ascii_lowercase().contains("html"),
        None => text.trim_start().starts_with('<'),
    };
    let (suffix, content) = if is_html { (".html", for_a_browser(&response, &text)?) } else { (".txt", text.into()) };
    let save = || {
        let (mut file, path) = tempfile::Builder::new().prefix("wasmcrawl-").suffix(suffix).tempfile()?.keep()?;
        // The mark overrules the encoding that the page declares.
        write!(file, "\u{FEFF}{content}").map(|()| path)
    };
    let path = save().context("cannot save the page; set TMPDIR to a folder of your own")?;
    writeln!(std::io::stdout(), "{}", path.display())?;
    if let Err(error) = webbrowser::open(&path.to_string_lossy()) {
        Log::general().warn(format_args!("no browser opened ({error}); open that file, or name a browser in BROWSER"));
    }
    check_status(&response)
}

/// Returns the page with its scripts turned off, and with links that lead to its site.
fn for_a_browser(response: &Response, html: &str) -> Result<String> {
    let base = Document::of(response).urljoin("")?.as_str().replace('&', "&amp;").replace('"', "&quot;");
    let html = html.trim_start();
    let has_doctype = html.get(..9).is_some_and(|start| start.eq_ignore_ascii_case("<!doctype"));
    let (doctype, rest) = html.split_at(html.find('>').filter(|_| has_doctype).map_or(0, |end| end + 1));
    Ok(format!(r#"{doctype}{NO_SCRIPTS}<base href="{base}">{rest}"#))
}
