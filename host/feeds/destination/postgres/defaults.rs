//! The defaults that libpq takes from elsewhere when a URL leaves them out: a service file, `PG*` variables
//! and a password file.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::address::Parameters;
use crate::context::Log;

const VARIABLES: [(&str, &str); 26] = [
    ("host", "PGHOST"),
    ("hostaddr", "PGHOSTADDR"),
    ("port", "PGPORT"),
    ("dbname", "PGDATABASE"),
    ("user", "PGUSER"),
    ("password", "PGPASSWORD"),
    ("passfile", "PGPASSFILE"),
    ("options", "PGOPTIONS"),
    ("application_name", "PGAPPNAME"),
    ("connect_timeout", "PGCONNECT_TIMEOUT"),
    ("target_session_attrs", "PGTARGETSESSIONATTRS"),
    ("load_balance_hosts", "PGLOADBALANCEHOSTS"),
    ("channel_binding", "PGCHANNELBINDING"),
    ("require_auth", "PGREQUIREAUTH"),
    ("requirepeer", "PGREQUIREPEER"),
    ("gssencmode", "PGGSSENCMODE"),
    ("sslmode", "PGSSLMODE"),
    ("sslnegotiation", "PGSSLNEGOTIATION"),
    ("sslrootcert", "PGSSLROOTCERT"),
    ("sslcert", "PGSSLCERT"),
    ("sslkey", "PGSSLKEY"),
    ("sslcrl", "PGSSLCRL"),
    ("sslcrldir", "PGSSLCRLDIR"),
    ("sslsni", "PGSSLSNI"),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION"),
    ("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION"),
];

/// The variables that set one of the session's settings.
const SESSION: [(&str, &str); 2] = [("timezone", "PGTZ"), ("datestyle", "PGDATESTYLE")];

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Returns the path of a file in the user's home folder.
pub fn at_home(name: &str) -> PathBuf {
    std::env::home_dir().unwrap_or_default().join(name)
}

/// Adds what the service and then the environment say of each parameter that is not given.
pub fn completed(mut parameters: Parameters) -> Result<Parameters> {
    let service = parameters.remove("service").or_else(|| variable("PGSERVICE"));
    let service = service.map(|name| service_parameters(&name)).transpose()?.unwrap_or_default();
    let environment = VARIABLES.into_iter().filter_map(|(name, own)| Some((name.into(), variable(own)?)));
    let required = variable("PGREQUIRESSL").filter(|value| value == "1").map(|_| ("sslmode".into(), "require".into()));
    for (name, value) in service.into_iter().chain(environment).chain(required) {
        parameters.entry(name).or_insert(value);
    }
    for (setting, value) in SESSION.into_iter().filter_map(|(setting, own)| Some((setting, variable(own)?))) {
        *parameters.entry("options".into()).or_default() += &format!(" -c {setting}={}", value.replace(' ', "\\ "));
    }
    // An empty `sslmode` is a mistake that would otherwise lift the environment's.
    parameters.retain(|name, value| !value.is_empty() || name == "sslmode");
    Ok(parameters)
}

fn service_parameters(name: &str) -> Result<Vec<(String, String)>> {
    let own = variable("PGSERVICEFILE").map_or_else(|| at_home(".pg_service.conf"), PathBuf::from);
    let system =
        Path::new(&variable("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into())).join("pg_service.conf");
    for path in [own, system] {
        let text = std::fs::read_to_string(&path).unwrap_or_default();
        let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'));
        if lines.any(|line| line == format!("[{name}]")) {
            let pair = |line: &str| line.split_once('=').map(|(name, value)| (name.into(), value.into()));
            let pairs: Option<_> = lines.take_while(|line| !line.starts_with('[')).map(pair).collect();
            return pairs.with_context(|| format!("the service {name} in {} has a line with no =", path.display()));
        }
    }
    bail!("no service file defines the service {name}")
}

/// Returns the text of the password file, or nothing if it is missing or others can read it.
pub fn password_file(path: &Path, log: &Log) -> String {
    if path.metadata().is_ok_and(|found| crate::os::is_open_to_others(&found)) {
        log.warn(format_args!("{} is not used, since others have access to it; give it mode 600", path.display()));
        return String::new();
    }
    String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into()
}

/// Returns the password on the file's first line that matches this host, port, database and user.
pub fn password_for(file: &str, login: [&str; 4]) -> Option<String> {
    file.lines().filter(|line| !line.starts_with('#')).find_map(|line| {
        // Each field, and whether any of it was escaped.
        let (mut fields, mut characters) = (vec![(String::new(), false)], line.chars());
        while let Some(character) = characters.next() {
            let (field, is_escaped) = fields.last_mut()?;
            match character {
                ':' => fields.push((String::new(), false)),
                '\\' => {
                    field.push(characters.next().unwrap_or('\\'));
                    *is_escaped = true;
                }
                _ => field.push(character),
            }
        }
        let matches =
            fields.iter().zip(login).all(|((field, is_escaped), own)| field == own || field == "*" && !is_escaped);
        fields.into_iter().nth(login.len()).filter(|_| matches).map(|(password, _)| password)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_line_that_matches_gives_the_password() {
        let file = "#*:*:*:*:comment\nh:1\nh:1:d:other:no\n\\*:*:*:*:no\n\\:\\:1:*:*:u:a\\:b\\\\:more\r\n*:1:*:u:any\n";
        assert_eq!(password_for(file, ["::1", "1", "d", "u"]).as_deref(), Some("a:b\\"));
        assert_eq!(password_for(file, ["h", "1", "d", "u"]).as_deref(), Some("any"));
        assert_eq!(password_for(file, ["h", "2", "d", "u"]), None);
    }
}
