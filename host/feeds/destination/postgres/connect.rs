//! Connecting as psql would with the same URL and environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use postgres::config::SslMode as Wire;
use postgres::error::SqlState;
use postgres::{Client, Config};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::address::{Address, Parameters};
use super::defaults;
use super::session::explained;
use super::tls::{self, SslMode};
use crate::context::Log;

/// The parameters that the client library reads as libpq does, with the defaults that are ours.
const PASSED_ON: [(&str, Option<&str>); 11] = [
    ("options", None),
    ("application_name", Some("wasmcrawl")),
    ("connect_timeout", Some("15")),
    ("keepalives", None),
    ("keepalives_idle", Some("60")),
    ("keepalives_interval", None),
    ("keepalives_retries", None),
    ("target_session_attrs", None),
    ("channel_binding", None),
    ("sslnegotiation", None),
    ("dbname", None),
];

/// The folders where Debian and Red Hat, and then PostgreSQL's own builds, keep the server's socket.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];

pub struct PostgresConnector {
    /// The configuration of each host, in the order in which they are tried.
    hosts: Vec<(Config, SslMode)>,
    tls: MakeRustlsConnect,
}

/// Takes out the parameters that change nothing here, and refuses a value that would.
fn drop_inert(parameters: &mut Parameters) -> Result<()> {
    // Items are in UTF-8, whatever the terminal is in.
    for name in ["client_encoding", "sslcompression", "krbsrvname", "gsslib"] {
        parameters.remove(name);
    }
    ensure!(parameters.remove("gssencmode").as_deref() != Some("require"), "gssencmode=require is not supported");
    Ok(())
}

/// Returns the configuration that all hosts share.
fn common(parameters: &mut Parameters) -> Result<Config> {
    for (name, own) in [("fallback_application_name", "application_name"), ("keepalives_count", "keepalives_retries")] {
        if let Some(value) = parameters.remove(name) {
            parameters.entry(own.into()).or_insert(value);
        }
    }
    if let Some(wanted) = parameters.get_mut("target_session_attrs").filter(|wanted| *wanted == "primary") {
        *wanted = "read-write".into();
    }
    let pair = |(name, default): (&str, Option<&str>)| {
        let value = parameters.remove(name).or(default.map(String::from))?;
        Some(format!("{name}='{}' ", value.replace('\\', "\\\\").replace('\'', "\\'")))
    };
    let mut config: Config = PASSED_ON.into_iter().filter_map(pair).collect::<String>().parse()?;
    if let Some(milliseconds) = parameters.remove("tcp_user_timeout") {
        config.tcp_user_timeout(std::time::Duration::from_millis(milliseconds.parse().context("tcp_user_timeout")?));
    }
    Ok(config)
}

impl PostgresConnector {
    pub fn new(address: &Address, log: &Log) -> Result<Self> {
        let mut parameters = defaults::completed(address.parameters.clone())?;
        drop_inert(&mut parameters)?;
        let (mode, tls) = tls::configure(&mut parameters, log)?;
        let mut config = common(&mut parameters)?;
        let mut take = |name| parameters.remove(name);
        let user = take("user").map_or_else(whoami::username, Ok)?;
        let database = config.get_dbname().unwrap_or(&user).to_owned();
        config.user(&user).dbname(&database);
        let (password, passfile) = (take("password"), take("passfile"));
        let passfile = passfile.map_or_else(|| defaults::at_home(".pgpass"), PathBuf::from);
        let passwords = if password.is_none() { defaults::password_file(&passfile, log) } else { String::new() };
        let is_shuffled = take("load_balance_hosts").is_some_and(|how| how == "random");

        let lists = ["host", "hostaddr", "port"].map(|name| take(name).unwrap_or_default());
        let [names, addresses, ports] = lists.each_ref().map(|list| list.split(',').collect::<Vec<_>>());
        let count = names.len().max(addresses.len());
        ensure!(
            [&names, &addresses].iter().all(|list| list.len() == count || list[..] == [""])
                && [1, count].contains(&ports.len()),
            "its lists of hosts, addresses and ports differ in length"
        );
        let default_folder =
            SOCKET_FOLDERS.into_iter().find(|folder| Path::new(folder).is_dir()).unwrap_or("localhost");
        let mut hosts = Vec::new();
        for index in 0..count {
            let [name, address, port] = [&names, &addresses, &ports].map(|list| *list.get(index).unwrap_or(&list[0]));
            let name = [name, address].into_iter().find(|name| !name.is_empty()).unwrap_or(default_folder);
            let port = if port.is_empty() { "5432" } else { port };
            let mut config = config.clone();
            config.host(name).port(port.parse().context("its port is not a number")?);
            if !address.is_empty() {
                config.hostaddr(address.parse().context("hostaddr")?);
            }
            let login = [if name == default_folder { "localhost" } else { name }, port, &database, &user];
            if let Some(password) = password.clone().or_else(|| defaults::password_for(&passwords, login)) {
                config.password(password);
            }
            // A socket on this machine is never encrypted.
            hosts.push((config, if name.starts_with('/') && address.is_empty() { SslMode::Disable } else { mode }));
        }
        if is_shuffled {
            fastrand::shuffle(&mut hosts);
        }
        if let Some(name) = parameters.keys().next() {
            bail!("the connection parameter `{name}` is not supported");
        }
        Ok(Self { hosts, tls: MakeRustlsConnect::new(tls) })
    }

    pub fn connect(&self) -> Result<Client> {
        let mut failure = anyhow!("it names no host");
        for (config, mode) in &self.hosts {
            match self.connect_to(config, *mode) {
                Ok(client) => return Ok(client),
                Err(error) => failure = explained(error),
            }
        }
        Err(failure)
    }

    /// Connects to one host. Where the mode allows both, the second of TLS and plain text is tried only if the server's
    /// rules refuse the first. So a handshake that fails never leads to a password in plain text.
    fn connect_to(&self, config: &Config, mode: SslMode) -> Result<Client, postgres::Error> {
        let attempt = |wire| config.clone().ssl_mode(wire).connect(self.tls.clone());
        let (first, second) = match mode {
            SslMode::Disable => (Wire::Disable, None),
            SslMode::Allow => (Wire::Disable, Some(Wire::Require)),
            SslMode::Prefer => (Wire::Prefer, Some(Wire::Disable)),
            SslMode::Require | SslMode::VerifyCa | SslMode::VerifyFull => (Wire::Require, None),
        };
        attempt(first).or_else(|error| {
            match second.filter(|_| error.code() == Some(&SqlState::INVALID_AUTHORIZATION_SPECIFICATION)) {
                Some(second) => attempt(second)
                    .map_err(|later| if later.code() == Some(&SqlState::INVALID_PASSWORD) { later } else { error }),
                None => Err(error),
            }
        })
    }
}
