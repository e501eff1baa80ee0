//! The table `wasmcrawl_jobs`, which counts the items that each job has put in a table.

use anyhow::{Context, Result};

use super::session::PostgresSession;
use crate::feeds::columns::{column_name, quoted};

const NAME: &str = "wasmcrawl_jobs";

pub struct Ledger {
    /// Where it may be, as SQL, best first: beside the feed's table, in the role's default schema, and
    /// under the role's own name where another role has made the usual one.
    places: Vec<String>,
    /// The one that counts for this crawl's job.
    chosen: String,
    /// The feed's table as SQL, with which each of its keys ends.
    table: String,
}

impl Ledger {
    /// `schema` is that of the feed's table, as SQL.
    pub fn new(session: &mut PostgresSession, schema: &str, table: &str) -> Result<Self> {
        let role: String = session.value("SELECT current_user::text", &[])?.unwrap_or_default();
        let own = quoted(&column_name(&format!("{NAME}_{role}"), false));
        let places = vec![format!("{schema}.{NAME}"), NAME.into(), format!("{schema}.{own}")];
        Ok(Self { places, chosen: String::new(), table: table.into() })
    }

    fn key(&self, job: &str) -> String {
        format!("{job} {}", self.table)
    }

    fn is_usable(session: &mut PostgresSession, place: &str) -> Result<bool> {
        let condition = "bool_and(has_table_privilege(to_regclass($1), privilege)) FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) privilege";
        session.is_true(condition, &[place])
    }

    /// Finds the job's count, or else a place for it.
    pub fn join(&mut self, session: &mut PostgresSession, job: &str) -> Result<u64> {
        super::take_turn(session, NAME)?;
        for place in &self.places {
            if Self::is_usable(session, place)?
                && let Some(items) =
                    session.value::<i64>(&format!("SELECT items FROM {place} WHERE job = $1"), &[&self.key(job)])?
            {
                self.chosen = place.clone();
                return Ok(items.unsigned_abs());
            }
        }
        let mut refusal = None;
        for place in &self.places {
            let create = format!("CREATE TABLE {place} (job text PRIMARY KEY, items bigint)");
            if !Self::is_usable(session, place)?
                && let Err(error) = session.attempt(|session| session.execute(&create))?
            {
                refusal.get_or_insert(error);
                continue;
            }
            self.chosen = place.clone();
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
        for place in &self.places {
            if Self::is_usable(session, place)? {
                session.query(&format!("DELETE FROM {place} WHERE substr(job, 34) = $1"), &[&self.table])?;
            }
        }
        Ok(())
    }
}
