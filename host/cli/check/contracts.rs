//! The part of `wasmcrawl check` that tests a Scrapy project's contracts, and reports as `scrapy check` does.

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use wasmcrawl::runner::{ContractOptions, ContractOutcome, Runner, TestedSpider};
use wasmcrawl::text::{Printable, counted};

/// Prints each spider's callbacks that have contracts.
pub fn list(spiders: Vec<Result<TestedSpider>>) -> Result<()> {
    let (mut out, mut first_error) = (std::io::stdout().lock(), None);
    for spider in spiders {
        match spider {
            Ok(spider) if spider.callbacks.is_empty() => {}
            Ok(TestedSpider { name, callbacks, .. }) => {
                writeln!(out, "{}", Printable(&name))?;
                callbacks.iter().try_for_each(|callback| writeln!(out, "  * {}", Printable(callback)))?;
            }
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    first_error.map_or(Ok(()), Err)
}

async fn outcome_of(
    runner: &Runner,
    spider: Result<TestedSpider>,
    options: &ContractOptions,
) -> Result<ContractOutcome> {
    match spider? {
        TestedSpider { callbacks, .. } if callbacks.is_empty() => Ok(ContractOutcome::default()),
        TestedSpider { name, .. } => runner.check_contracts(&runner.spider(&name).await?, options).await,
    }
}

fn escaped(text: &str) -> String {
    text.split('\n').map(|line| Printable(line).to_string()).collect::<Vec<_>>().join("\n")
}

/// Tests the spiders one after another, and returns how many contracts failed or ended in an error.
pub async fn test(runner: &Runner, spiders: Vec<Result<TestedSpider>>, options: &ContractOptions) -> Result<u64> {
    let (began, mut all) = (Instant::now(), ContractOutcome::default());
    for spider in spiders {
        match outcome_of(runner, spider, options).await {
            Ok(outcome) => {
                write!(std::io::stderr(), "{}", escaped(&outcome.progress))?;
                all.run += outcome.run;
                all.failures += outcome.failures;
                all.errors += outcome.errors;
                all.details += &outcome.details;
            }
            Err(error) => {
                all.errors += 1;
                all.details += &format!("{:=<70}\nERROR: {error:#}\n\n", "");
            }
        }
    }
    let counts = [("failures", all.failures), ("errors", all.errors)].into_iter().filter(|(_, count)| *count > 0);
    let counts: Vec<_> = counts.map(|(kind, count)| format!("{kind}={count}")).collect();
    let verdict = if counts.is_empty() { "OK".into() } else { format!("FAILED ({})", counts.join(", ")) };
    let (ran, seconds) = (counted(all.run, "contract"), began.elapsed().as_secs_f64());
    writeln!(std::io::stderr(), "\n{}{:-<70}\nRan {ran} in {seconds:.3}s\n\n{verdict}", escaped(&all.details), "")?;
    Ok(all.failures + all.errors)
}
