//! A connection that is made again when the server has closed it between two transactions, and whose errors say why.

use std::io::Write;

use anyhow::Result;
use postgres::error::SqlState;
use postgres::types::{FromSqlOwned, ToSql, Type};
use postgres::{Client, Row};

use super::connect::PostgresConnector;

/// An error from the server. Its details are left out, as they repeat an item's values.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct ServerError {
    pub code: SqlState,
    message: String,
}

/// Returns an error with the server's message, since the library's own is only "db error".
pub fn explained(error: postgres::Error) -> anyhow::Error {
    let said =
        error.as_db_error().map(|said| ServerError { code: said.code().clone(), message: said.message().into() });
    said.map_or_else(|| error.into(), Into::into)
}

pub struct PostgresSession {
    connector: PostgresConnector,
    client: Client,
}

impl PostgresSession {
    pub fn open(connector: PostgresConnector) -> Result<Self> {
        Ok(Self { client: connector.connect()?, connector })
    }

    /// Begins a transaction, and reconnects if need be. Nothing is under way at this point, so a limit on
    /// idle sessions or a restart of the server loses nothing.
    pub fn begin(&mut self) -> Result<()> {
        // A stricter level would hide the columns that another crawl adds while this one waits for the lock.
        const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED";
        self.execute(BEGIN).or_else(|_| {
            self.client = self.connector.connect()?;
            self.execute(BEGIN)
        })
    }

    pub fn execute(&mut self, statements: &str) -> Result<()> {
        self.client.batch_execute(statements).map_err(explained)
    }

    pub fn query(&mut self, query: &str, texts: &[&str]) -> Result<Vec<Row>> {
        let typed: Vec<_> = texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)).collect();
        self.client.query_typed(query, &typed).map_err(explained)
    }

    /// Returns the first value of a query's first row, unless it has none or that is null.
    pub fn value<T: FromSqlOwned>(&mut self, query: &str, texts: &[&str]) -> Result<Option<T>> {
        Ok(self.query(query, texts)?.first().map(|row| row.try_get::<_, Option<T>>(0)).transpose()?.flatten())
    }

    pub fn is_true(&mut self, condition: &str, texts: &[&str]) -> Result<bool> {
        Ok(self.value(&format!("SELECT {condition}"), texts)? == Some(true))
    }

    pub fn copy(&mut self, statement: &str, lines: impl Iterator<Item = String>) -> Result<()> {
        let mut copy = self.client.copy_in(statement).map_err(explained)?;
        for line in lines {
            writeln!(copy, "{line}")?;
        }
        copy.finish().map(drop).map_err(explained)
    }

    /// Does something that the server may refuse, without ending the transaction if it does.
    pub fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<Result<(), ServerError>> {
        self.execute("SAVEPOINT attempt")?;
        let Err(error) = work(self) else { return self.execute("RELEASE attempt").map(Ok) };
        let refusal = error.downcast::<ServerError>()?;
        match self.execute("ROLLBACK TO attempt; RELEASE attempt") {
            Ok(()) => Ok(Err(refusal)),
            Err(_) => Err(refusal.into()),
        }
    }
}
