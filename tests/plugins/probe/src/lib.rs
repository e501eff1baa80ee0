//! Does what each page's JSON body tells it to, and reports all that it is handed.

use std::collections::BTreeMap;
use std::time::Duration;

use wasmcrawl_sdk::DecimalMark;
use wasmcrawl_sdk::prelude::*;

/// It has a field, so it runs on one instance.
#[derive(Default)]
struct Probe {
    calls: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Orders {
    requests: Vec<Order>,
    item: Option<Value>,
    html: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Order {
    url: String,
    method: Option<String>,
    headers: BTreeMap<String, String>,
    body: String,
    priority: i32,
    accept: Vec<u16>,
    timeout: Option<f64>,
    flags: Vec<String>,
    cookies: BTreeMap<String, String>,
    jar: Option<String>,
    fields: Vec<(String, String)>,
    file: Option<String>,
    tag: Option<Tag>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Tag {
    id: u64,
}

#[spider]
impl Spider for Probe {
    const NAME: &str = "probe";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];
    const ARGUMENTS: &[Argument] = &[Argument::with_default("copies", "1"), Argument::optional("label")];

    fn settings() -> Value {
        json!({ "DEFAULT_REQUEST_HEADERS": { "X-Probe": "1" }, "RETRY_TIMES": 1 })
    }

    fn start(&self, urls: StartUrls) -> Result<impl IntoIterator<Item = Request> + 'static> {
        let copies: u32 = argument("copies")?;
        let copy = |url: &str, n| if n == 0 { url.to_owned() } else { format!("{url}?copy={n}") };
        Ok(urls.flat_map(move |url| (0..copies).map(move |n| Request::get(copy(&url, n)))))
    }

    fn should_follow(&self, url: &str) -> bool {
        !url.contains("unwanted")
    }

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        self.calls += 1;
        if page.url().ends_with("/extract") {
            return out.item(extract(page)?);
        }
        if page.url().ends_with("/content") {
            return out.item(content(page)?);
        }
        let orders: Orders = if page.text().starts_with('{') { page.json()? } else { Orders::default() };
        for order in orders.requests {
            out.request(request(order)?)?;
        }
        if let Some(html) = &orders.html {
            for row in parse_html(html).css("li")? {
                out.item(json!({ "id": row.attr("id"), "bold": row.css("b::text")?.getall() }))?;
            }
            return Ok(());
        }
        out.item(orders.item.unwrap_or(json!({
            "url": page.url(),
            "status": page.status(),
            "depth": page.depth(),
            "redirects": page.redirects(),
            "type": page.header("Content-Type"),
            "bytes": page.body().len(),
            "label": optional_argument::<String>("label")?,
            "calls": self.calls,
        })))
    }

    fn tagged(&mut self, page: &Response, out: &mut Output, Tag { id }: Tag) -> Result<()> {
        out.item(json!({ "tag": id }))?;
        self.parse(page, out)
    }

    fn failed(&mut self, failure: &Failure, out: &mut Output, tag: Option<Tag>) -> Result<()> {
        let body = failure.response.as_ref().map(Response::text);
        out.item(json!({ "url": failure.url, "cause": failure.cause, "status": failure.status(), "body": body, "tag": tag.map(|tag| tag.id) }))
    }
}

fn request(order: Order) -> Result<Request> {
    let mut request = Request::get(order.url).method(order.method.unwrap_or_default()).body(order.body);
    request =
        request.priority(order.priority).accept_statuses(order.accept).errback(Probe::failed.with(order.tag.clone()));
    request = order.headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    request = order.cookies.into_iter().fold(request, |request, (name, value)| request.cookie(name, value));
    request = order.jar.into_iter().fold(request, Request::cookie_jar);
    request = order.fields.into_iter().fold(request, |request, (name, value)| request.field(name, value));
    request = order.file.into_iter().fold(request, |request, text| request.file("upload", "a.txt", "text/plain", text));
    if let Some(tag) = order.tag {
        request = request.callback(Probe::tagged.with(tag));
    }
    if let Some(seconds) = order.timeout {
        request = request.timeout(Duration::from_secs_f64(seconds));
    }
    order.flags.iter().try_fold(request, |request, flag| match flag.as_str() {
        "dont_filter" => Ok(request.dont_filter()),
        "allow_offsite" => Ok(request.allow_offsite()),
        "dont_redirect" => Ok(request.dont_redirect()),
        "dont_cache" => Ok(request.dont_cache()),
        "dont_retry" => Ok(request.dont_retry()),
        _ => bail!("no flag {flag}"),
    })
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Price {
    Number(f64),
    Text(String),
}

fn content(page: &Response) -> Result<Value> {
    let (note, nothing) = (page.css(".note")?, page.css("aside")?);
    Ok(json!({
        "article": page.article()?,
        "markdown": [page.css("h1, .note")?.markdown(), nothing.markdown(), parse_html("<li><a href=a>a</a>").markdown()],
        "rows": page.css("table")?.rows()?,
        "mistake": note.rows().err().map(|error| error.to_string().contains("select the table")),
        "numbers": [note.number(), nothing.number(), parse_number("-1 234,5"), DecimalMark::Point.parse_number("1.125")],
        "prices": [note.price(), parse_price("free"), DecimalMark::Comma.parse_price("1,125")],
    }))
}

fn extract(page: &Response) -> Result<Value> {
    let row = page.xpath_with("//td[. = $name]/..", json!({ "name": "it's" }))?;
    Ok(json!({
        "chained": row.css("td")?.xpath("./b/text()")?.getall(),
        "count": row.xpath("count(td)")?.get(),
        "texts": row.css("td")?.texts(),
        "attrs": row.first().map(|row| (row.name(), row.attrs())),
        "re": [row.re(r"(\d+)\.(\d+)")?, page.re("og:[a-z]+")?],
        "js": page.js::<Vec<Price>>("prices")?,
        "attribute": page.css("tr::attr(data-x)")?.js::<Value>("")?,
        "og": page.open_graph().get("og:title"),
        "links": page.links(Rule::any().with_files().within_xpath("//td").deny("no").domain("localhost"))?,
        "xml": parse_xml("<A><link>x</link></A>").xpath("/A/link/text()")?.get(),
        "extensions": [page.css("td[class!='a]']")?.len(), page.xpath("set:difference(//td, //td[1e0])")?.len()],
        "schema": page.schema_org("Thing")[0]["name"],
        "missed": page.css("table > tr")?.len(),
        "mistake": page.xpath("//a[").err().map(|error| error.to_string().contains("`//a[⚠`")),
    }))
}
