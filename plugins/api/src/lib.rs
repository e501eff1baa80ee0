//! Pages through a JSON API by its cursor, and yields each entry with its detail: `-a token=SECRET`.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Api;

#[spider]
impl Spider for Api {
    const NAME: &str = "api";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];
    const ARGUMENTS: &[Argument] = &[Argument::secret("token")];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let (listing, token): (Listing, String) = (page.json()?, argument("token")?);
        let signed =
            |request: Request| request.header("Authorization", format!("Bearer {token}")).header("X-Api-Key", &token);
        for Entry { id, url } in listing.results {
            out.request(
                signed(page.follow(url)).callback(Self::detail.with(id.clone())).errback(Self::failed.with(id)),
            )?;
        }
        match listing.next {
            Some(cursor) => out.request(signed(Request::post(page.url()).json(json!({ "cursor": cursor })))),
            None => Ok(()),
        }
    }

    fn detail(&mut self, page: &Response, out: &mut Output, id: Value) -> Result<()> {
        out.item(json!({ "id": id, "detail": page.json::<Value>()? }))
    }

    fn failed(&mut self, failure: &Failure, out: &mut Output, id: Value) -> Result<()> {
        out.item(json!({ "id": id, "status": failure.status() }))
    }
}

#[derive(Deserialize)]
struct Listing {
    results: Vec<Entry>,
    next: Option<Value>,
}

#[derive(Deserialize)]
struct Entry {
    id: Value,
    url: String,
}
