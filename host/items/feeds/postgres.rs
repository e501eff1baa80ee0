//! PostgreSQL: the table that the URL's `table` names, or `items`. Columns are added and widened as
//! the items need.

use std::io::Write;
use std::time::Duration;

use anyhow::{Result, anyhow};
use postgres::config::SslMode;
use postgres::{Client, Config, NoTls, Transaction};
use rustls_platform_verifier::BuilderVerifierExt;
use url::Url;

use super::columns::{self, Type, column_name, quoted};
use super::{Feed, Sink};
use crate::crawler::Log;
use crate::http::Item;

pub struct Postgres {
    client: Client,
    /// Quoted.
    table: String,
    replace: bool,
    /// Fields that have been only null. Their type may yet show, so they get their columns last.
    untyped: Vec<String>,
    job: Option<String>,
    log: Log,
    warned: bool,
}

/// The library's own message is only "db error".
fn explained(error: postgres::Error) -> anyhow::Error {
    error.as_db_error().map(|error| anyhow!("{}", error.message())).unwrap_or_else(|| error.into())
}

fn connect(url: &Url) -> Result<Client> {
    let (mut plain, others) = (
        url.clone(),
        url.query().unwrap_or_default().split('&').filter(|pair| !pair.starts_with("table=") && !pair.is_empty()),
    );
    let query = others.collect::<Vec<_>>().join("&").replace("sslmode=verify-full", "sslmode=require");
    plain.set_query(Some(query.as_str()).filter(|query| !query.is_empty()));
    let mut config: Config = plain.as_str().parse()?;
    if let (None, Ok(password)) = (config.get_password(), std::env::var("PGPASSWORD")) {
        config.password(password);
    }
    config
        .connect_timeout(config.get_connect_timeout().copied().unwrap_or(Duration::from_secs(15)))
        .keepalives_idle(Duration::from_secs(60));
    let secure = || {
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions()?.with_platform_verifier()?.with_no_client_auth();
        config.connect(tokio_postgres_rustls::MakeRustlsConnect::new(tls)).map_err(explained)
    };
    // As with libpq's default, a connection that cannot be secured goes on without.
    secure().or_else(|error| {
        if config.get_ssl_mode() == SslMode::Require { Err(error) } else { config.connect(NoTls).map_err(explained) }
    })
}

fn sql_type(kind: Type) -> &'static str {
    match kind {
        Type::Boolean => "boolean",
        Type::Small | Type::Integer => "bigint",
        Type::Float => "double precision",
        Type::Decimal => "numeric",
        Type::Unknown | Type::Text => "text",
    }
}

impl Postgres {
    pub fn open(url: &Url, feed: &Feed, log: Log) -> Result<Self> {
        let name = url.query_pairs().find(|(key, _)| key == "table").map_or("items".into(), |(_, name)| name);
        let table = name.splitn(2, '.').map(quoted).collect::<Vec<_>>().join(".");
        let mut client = connect(url)?;
        // What the crawl will do is tried now, and taken back.
        let mut trial = || {
            client.batch_execute("SET lock_timeout = '10s'")?;
            let mut transaction = begin(&mut client, &table, feed.replace)?;
            transaction.batch_execute(&format!("INSERT INTO {table} SELECT WHERE false"))?;
            transaction.rollback()?;
            client.batch_execute("RESET lock_timeout")
        };
        trial().map_err(explained)?;
        Ok(Self { client, table, replace: feed.replace, untyped: feed.fields.clone(), job: None, log, warned: false })
    }

    fn insert(&mut self, items: &[Item], is_last: bool) -> Result<()> {
        let rows: Vec<_> = items.iter().map(Item::fields).collect();
        let mut fields: Vec<(String, Type)> = self.untyped.iter().map(|name| (name.clone(), Type::Unknown)).collect();
        for (name, value) in rows.iter().flatten() {
            match fields.iter_mut().find(|(known, _)| known == name) {
                Some((_, kind)) => *kind = kind.widened(Type::of(value)),
                None => fields.push((name.clone(), Type::of(value))),
            }
        }
        let untyped =
            fields.extract_if(.., |(_, kind)| *kind == Type::Unknown && !is_last).map(|(name, _)| name).collect();

        let table = &self.table;
        let mut transaction = begin(&mut self.client, table, self.replace).map_err(explained)?;
        let names = fields
            .iter()
            .map(|(field, kind)| fit_column(&mut transaction, table, field, *kind))
            .collect::<Result<Vec<_>, _>>()
            .map_err(explained)?;
        if names.is_empty() {
            transaction
                .batch_execute(&format!("INSERT INTO {table} SELECT FROM generate_series(1, {})", rows.len()))
                .map_err(explained)?;
        } else {
            let mut copy =
                transaction.copy_in(&format!("COPY {table} ({}) FROM STDIN", names.join(","))).map_err(explained)?;
            for row in &rows {
                let escaped = |text: &str| {
                    text.replace('\\', "\\\\").replace('\n', "\\n").replace('\r', "\\r").replace('\t', "\\t")
                };
                let cells = fields.iter().map(|(field, _)| {
                    row.get(field).and_then(columns::text).map_or("\\N".into(), |text| escaped(&text))
                });
                let line = cells.collect::<Vec<_>>().join("\t");
                if line.contains('\0') && !std::mem::replace(&mut self.warned, true) {
                    self.log.warn(format_args!("PostgreSQL cannot hold the character NUL, so each is written as ␀"));
                }
                writeln!(copy, "{}", line.replace('\0', "␀"))?;
            }
            copy.finish().map_err(explained)?;
        }
        if let Some(job) = &self.job {
            let count = "INSERT INTO wasmcrawl_jobs VALUES ($1, $2) ON CONFLICT (job) DO UPDATE SET items = wasmcrawl_jobs.items + $2";
            transaction.execute(count, &[job, &(rows.len() as i64)]).map_err(explained)?;
        }
        transaction.commit().map_err(explained)?;
        (self.replace, self.untyped) = (false, untyped);
        Ok(())
    }
}

/// One writer at a time, so that two crawls never both add a column.
const TAKE_TURN: &str = "SELECT pg_advisory_xact_lock(hashtext('wasmcrawl'), hashtext($1))";
const IS_MISSING: &str = "SELECT to_regclass($1) IS NULL";

fn begin<'a>(client: &'a mut Client, table: &str, replace: bool) -> Result<Transaction<'a>, postgres::Error> {
    let mut transaction = client.transaction()?;
    transaction.execute(TAKE_TURN, &[&table])?;
    if replace {
        transaction.batch_execute(&format!("DROP TABLE IF EXISTS {table}"))?;
    }
    // `IF NOT EXISTS` would need the right to create tables even where this one exists.
    if transaction.query_one(IS_MISSING, &[&table])?.get(0) {
        transaction.batch_execute(&format!("CREATE TABLE {table} ()"))?;
        // What any job had put in a table of this name is gone.
        if !transaction.query_one(IS_MISSING, &[&"wasmcrawl_jobs"])?.get::<_, bool>(0) {
            transaction.execute("DELETE FROM wasmcrawl_jobs WHERE substr(job, 34) = $1", &[&table])?;
        }
    }
    Ok(transaction)
}

/// Adds or widens a field's column, and returns its quoted name. A type that the operator chose stays.
fn fit_column(
    transaction: &mut Transaction<'_>,
    table: &str,
    field: &str,
    needed: Type,
) -> Result<String, postgres::Error> {
    let name = column_name(field, ["tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"].contains(&field));
    let column = quoted(&name);
    let find =
        "SELECT format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = to_regclass($1) AND attname = $2";
    let Some(present) = transaction.query_opt(find, &[&table, &name])?.map(|row| row.get::<_, String>(0)) else {
        return transaction
            .batch_execute(&format!("ALTER TABLE {table} ADD COLUMN {column} {}", sql_type(needed)))
            .map(|()| column);
    };
    let Some(mut kind) =
        [Type::Boolean, Type::Small, Type::Float, Type::Decimal].into_iter().find(|kind| sql_type(*kind) == present)
    else {
        return Ok(column);
    };
    let has_large =
        format!("SELECT EXISTS (SELECT FROM {table} WHERE {column} NOT BETWEEN -999999999999999 AND 999999999999999)");
    if (kind, needed) == (Type::Small, Type::Float) && transaction.query_one(&has_large, &[])?.get(0) {
        kind = Type::Integer;
    }
    let wider = sql_type(kind.widened(needed));
    if wider != present {
        transaction.batch_execute(&format!(
            "ALTER TABLE {table} ALTER COLUMN {column} TYPE {wider} USING {column}::text::{wider}"
        ))?;
    }
    Ok(column)
}

impl Sink for Postgres {
    fn write(&mut self, items: &[Item]) -> Result<()> {
        self.insert(items, false)
    }

    fn join_job(&mut self, job: &str) -> Result<u64> {
        let job = format!("{job} {}", self.table);
        // Taking a turn also waits out the last transaction of a crawl that was killed.
        let mut count = || {
            let mut transaction = self.client.transaction()?;
            [&self.table, "wasmcrawl_jobs"]
                .iter()
                .try_for_each(|table| transaction.execute(TAKE_TURN, &[table]).map(drop))?;
            transaction
                .batch_execute("CREATE TABLE IF NOT EXISTS wasmcrawl_jobs (job text PRIMARY KEY, items bigint)")?;
            let row = transaction.query_opt(
                "SELECT items FROM wasmcrawl_jobs WHERE job = $1 AND to_regclass($2) IS NOT NULL",
                &[&job, &self.table],
            )?;
            transaction.commit().map(|()| row.map(|row| row.get::<_, i64>(0)))
        };
        let written = count().map_err(explained)?;
        (self.job, self.replace) = (Some(job), self.replace && written.is_none());
        Ok(written.unwrap_or(0).unsigned_abs())
    }

    fn close(mut self: Box<Self>, succeeded: bool) -> Result<()> {
        if succeeded || !self.replace && !self.untyped.is_empty() { self.insert(&[], true) } else { Ok(()) }
    }
}
