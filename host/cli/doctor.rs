//! `wasmcrawl doctor`

use std::io::Write;

use anyhow::{Result, ensure};
use wasmcrawl::project::Project;
use wasmcrawl::runner::{Diagnosis, UsageError, diagnose_tools};
use wasmcrawl::text::{Printable, counted};

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct DoctorArgs {
    /// The spiders of a Scrapy project to examine. Without any, all are
    names: Vec<String>,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: DoctorArgs) -> Result<()> {
    let project = Project::find()?;
    let mut findings = diagnose_tools(project.as_ref())?;
    match arguments.overrides.runner_in(project) {
        Ok(runner) => findings.extend(runner.diagnose_spiders(&arguments.names).await?),
        Err(error) if error.is::<UsageError>() => return Err(error),
        Err(error) => findings.push(Diagnosis::Problem {
            what: format!("{error:#}"),
            cure: "fix the file; `wasmcrawl settings --explain` lists the settings".into(),
        }),
    }
    writeln!(std::io::stdout(), "{}", findings.iter().map(describe).collect::<Vec<_>>().join("\n"))?;
    let problems = findings.iter().filter(|finding| matches!(finding, Diagnosis::Problem { .. })).count();
    ensure!(problems == 0, "found {}", counted(problems as u64, "problem"));
    Ok(())
}

fn describe(finding: &Diagnosis) -> String {
    let with_cure = |label, what, cure| format!("{label:9}{}\n   cure  {}", Printable(what), Printable(cure));
    match finding {
        Diagnosis::Fine(what) => format!("ok       {}", Printable(what)),
        Diagnosis::Note { what, cure } => with_cure("note", what, cure),
        Diagnosis::Problem { what, cure } => with_cure("problem", what, cure),
    }
}
