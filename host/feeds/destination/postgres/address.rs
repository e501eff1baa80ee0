//! A PostgreSQL URL, read as libpq reads it. That allows several hosts, or none, so it is not a web URL.

use std::collections::BTreeMap;
use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use crate::secrets::Redacted;

/// The server cuts a name at this many bytes.
const LONGEST_NAME: usize = 63;
const FORM: &str = "a feed's URL must be a valid postgres://user:password@host/database?table=name";

/// libpq's connection parameters, by name.
pub type Parameters = BTreeMap<String, String>;

#[derive(Clone, PartialEq, Eq)]
pub struct Address {
    pub parameters: Parameters,
    pub schema: Option<String>,
    pub table: String,
    /// The URL with no user or secret.
    redacted: String,
}

fn decoded(text: &str) -> Result<String, String> {
    percent_decode_str(text).decode_utf8().ok().filter(|text| !text.contains('\0')).map(String::from).ok_or(FORM.into())
}

fn host_and_port(text: &str) -> Result<(String, &str), String> {
    let (host, port) = match text.strip_prefix('[') {
        Some(rest) => {
            rest.split_once(']').map(|(host, port)| (host, port.strip_prefix(':').unwrap_or(port))).ok_or(FORM)?
        }
        None => text.split_once(':').unwrap_or((text, "")),
    };
    if port.is_empty() || port.parse::<u16>().is_ok() { Ok((decoded(host)?, port)) } else { Err(FORM.into()) }
}

impl Address {
    /// Reads a URL. No error repeats a part of the URL that may be a password.
    pub fn parse(url: &str) -> Result<Self, String> {
        let (scheme, rest) =
            url.split_once("://").filter(|(scheme, _)| ["postgres", "postgresql"].contains(scheme)).ok_or(FORM)?;
        let is_in_query = |before: &str| before.split_once('?').is_some_and(|(_, query)| query.contains('='));
        let mut marks = rest[..rest.find('/').unwrap_or(rest.len())].rmatch_indices('@').map(|(at, _)| at);
        let (login, rest) =
            marks.find(|&at| !is_in_query(&rest[..at])).map_or(("", rest), |at| (&rest[..at], &rest[at + 1..]));
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        let (hosts, tail) = rest.split_at(rest.find(['/', '?']).unwrap_or(rest.len()));
        let (path, query) = tail.split_once('?').unwrap_or((tail, ""));
        if path.contains('@') {
            return Err(format!("{FORM}, with %2F for a / in the password and %40 for an @ in the database's name"));
        }

        let (names, ports): (Vec<_>, Vec<_>) = hosts.split(',').map(host_and_port).collect::<Result<_, _>>()?;
        let given = [
            ("user", decoded(user)?),
            ("password", decoded(password)?),
            ("host", names.join(",")),
            ("port", ports.join(",")),
            ("dbname", decoded(path.strip_prefix('/').unwrap_or(path))?),
        ];
        let mut parameters: Parameters = given
            .into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.into(), value))
            .collect();
        let mut table = String::from("items");
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once('=').ok_or(FORM)? {
                ("table", name) => table = decoded(&name.replace('+', " "))?,
                ("ssl", "true") | ("requiressl", "1") => _ = parameters.insert("sslmode".into(), "require".into()),
                (name, value) => _ = parameters.insert(decoded(name)?, decoded(value)?),
            }
        }
        let (schema, table) = table.split_once('.').map_or((None, &*table), |(schema, table)| (Some(schema), table));
        if !schema.into_iter().chain([table]).all(|name| (1..=LONGEST_NAME).contains(&name.len())) {
            return Err(format!("the name of a PostgreSQL table or schema must have from 1 to {LONGEST_NAME} bytes"));
        }

        let tail =
            Url::parse(&format!("{scheme}://-{}", tail.replace('#', "%23").replace(';', "%3B"))).map_err(|_| FORM)?;
        let redacted = Redacted(&tail).to_string().replacen('-', hosts, 1);
        Ok(Self { parameters, schema: schema.map(String::from), table: table.into(), redacted })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.redacted)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_form_of_libpq_is_read() {
        for (url, expected, redacted) in [
            ("postgres://", "", "postgres://"),
            ("postgresql://a:b?c#@h/d", "dbname=d host=h password=b?c# user=a", "postgresql://h/d"),
            ("postgres://a@/d?host=/run/x", "dbname=d host=/run/x user=a", "postgres:///d?host=/run/x"),
            ("postgres://%2Frun%2Fx:7", "host=/run/x port=7", "postgres://%2Frun%2Fx:7"),
            ("postgres://a:1,[::1],c:3/", "host=a,::1,c port=1,,3", "postgres://a:1,[::1],c:3/"),
            (
                "postgres://h:1?password=a+b@c&ssl=true",
                "host=h password=a+b@c port=1 sslmode=require",
                "postgres://h:1?password=***&ssl=true",
            ),
        ] {
            let address = Address::parse(url).unwrap();
            let found: Vec<_> = address.parameters.iter().map(|(name, value)| format!("{name}={value}")).collect();
            assert_eq!((found.join(" "), address.to_string()), (expected.into(), redacted.into()));
        }
        let long = format!("postgres://h?table={}", "a".repeat(64));
        for url in [
            "postgres://a:b/c@h/d",
            "postgres://a:1/c@h/d",
            "postgres://h?x",
            "postgres://h?table=",
            "mysql://h",
            &long,
        ] {
            assert!(Address::parse(url).is_err(), "{url}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn a_password_comes_back_whole_and_is_never_shown(middle in "\\PC{0,8}", rest in "[-a:/?@=&,%\\[\\]1#]{0,12}") {
            let password = format!("Zq{middle}Zq");
            let url = format!("postgres://u:{}@", utf8_percent_encode(&password, NON_ALPHANUMERIC));
            prop_assert_eq!(&Address::parse(&format!("{url}h/d")).unwrap().parameters["password"], &password);
            let shown = Address::parse(&format!("{url}{rest}")).map_or_else(|error| error, |address| address.to_string());
            prop_assert!(!shown.contains("Zq"));
        }
    }
}
