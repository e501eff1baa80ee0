//! Submits the form that owns the password field: `-a user=NAME -a password=SECRET`.

use wasmcrawl_sdk::prelude::*;

#[derive(Default)]
struct Login;

#[spider]
impl Spider for Login {
    const NAME: &str = "login";
    const ALLOWED_DOMAINS: &[&str] = &["localhost"];
    const ARGUMENTS: &[Argument] = &[Argument::required("user"), Argument::secret("password")];

    fn parse(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        let (user, password): (String, String) = (argument("user")?, argument("password")?);
        let form = page.form("input[type=password]")?;
        out.request(form.field("username", user).field("password", password).callback(Self::members))
    }

    fn members(&mut self, page: &Response, out: &mut Output) -> Result<()> {
        if !page.css("input[type=password]")?.is_empty() {
            bail!("login failed");
        }
        out.item(json!({ "url": page.url(), "title": page.css("title::text")?.get() }))
    }
}
