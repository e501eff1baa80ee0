//! The table `wasmcrawl_jobs`, which counts the items that each job has put in a table.

use anyhow::{Context, Result};

use super::session::PostgresSession;
use crate::feeds::columns::{column_name, quoted};

const NAME: &str = "wasmcrawl_jobs";

pub struct Ledger {
    /// The names that the ledger may have, as SQL, best first: beside the feed's table, in the role's default
    /// schema, and under the role's own name where another role has made the usual one.
    candidates: Vec<String>,
    /// The name of the ledger that counts for this crawl's job.
    chosen: String,
    /// The feed's table as SQL, with which each of its keys ends.
    table: String,
}

impl Ledger {
    /// Returns the ledger for a feed's table. `schema` is that of the feed's table, as SQL.
    pub fn new(session: &mut PostgresSession, schema: &str, table: &str) -> Result<Self> {
        let role: String = session.value("SELECT current_user::text", &[])?.unwrap_or_default();
        let own = quoted(&column_name(&format!("{NAME}_{role}")));
        let candidates = vec![format!("{schema}.{NAME}"), NAME.into(), format!("{schema}.{own}")];
        Ok(Self { candidates, chosen: String::new(), table: table.into() })
    }

    fn key(&self, job: &str) -> String {
        format!("{job} {}", self.table)
    }

    fn is_usable(session: &mut PostgresSession, ledger: &str) -> Result<bool> {
        let condition = "bool_and(has_table_privilege(to_regclass($1), privilege)) FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege";
        session.is_true(condition, &[ledger])
    }

    /// Finds the job's count, or else a table for it.
    pub fn join(&mut self, session: &mut PostgresSession, job: &str) -> Result<u64> {
        super::lock_table(session, NAME)?;
        for ledger in &self.candidates {
            if Self::is_usable(session, ledger)?
                && let Some(items) =
                    session.value::<i64>(&format!("SELECT items FROM {ledger} WHERE job = $1"), &[&self.key(job)])?
            {
                self.chosen = ledger.clone();
                return Ok(items.unsigned_abs());
            }
        }
        let mut refusal = None;
        for ledger in &self.candidates {
            let create = format!("CREATE TABLE {ledger} (job text PRIMARY KEY, items bigint)");
            if !Self::is_usable(session, ledger)?
                && let Err(error) = session.attempt(|session| session.execute(&create))?
            {
                refusal.get_or_insert(error);
                continue;
            }
            self.chosen = ledger.clone();
            return Ok(0);
        }
        refusal.map_or(Ok(0), Err).with_context(|| format!("a job needs the table {NAME}, which cannot be made"))
    }

    pub fn add(&self, session: &mut PostgresSession, job: &str, items: usize) -> Result<()> {
        let count = format!(
            "INSERT INTO {} AS own VALUES ($1, {items}) ON CONFLICT (job) DO UPDATE SET items = own.items + {items}",
            self.chosen
        );
        session.query(&count, &[&self.key(job)]).map(drop)
    }

    pub fn forget(&self, session: &mut PostgresSession, job: &str) -> Result<()> {
        session.query(&format!("DELETE FROM {} WHERE job = $1", self.chosen), &[&self.key(job)]).map(drop)
    }

    /// Forgets every job's count for the feed's table, as far as this role may.
    pub fn forget_all(&self, session: &mut PostgresSession) -> Result<()> {
        for ledger in &self.candidates {
            if Self::is_usable(session, ledger)? {
                session.query(&format!("DELETE FROM {ledger} WHERE substr(job, 34) = $1"), &[&self.table])?;
            }
        }
        Ok(())
    }
}
