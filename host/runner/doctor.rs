//! `wasmcrawl doctor`: each thing that would stop a build or a crawl, with its cure.

use std::io::Write;

use anyhow::{Result, ensure};

use super::summary::counted;
use super::workspace::{Overrides, Workspace, component_names};
use crate::context::Printable;
use crate::download;
use crate::download::{Gate, Purpose, Scope};
use crate::model::link::Redacted;
use crate::model::{Cause, Grant, Refusal, Request};
use crate::plugin::{Index, Kind, Plugin};
use crate::project::{self, Language, Project, toolchain};

#[derive(Default)]
struct Findings {
    lines: Vec<String>,
    problems: u64,
}

impl Findings {
    fn fine(&mut self, what: impl std::fmt::Display) {
        self.lines.push(format!("ok       {}", Printable(what)));
    }

    fn problem(&mut self, what: impl std::fmt::Display, cure: impl std::fmt::Display) {
        self.problems += 1;
        self.note("problem", what, cure);
    }

    fn note(&mut self, label: &str, what: impl std::fmt::Display, cure: impl std::fmt::Display) {
        self.lines.push(format!("{label:9}{}\n   cure  {}", Printable(what), Printable(cure)));
    }
}

pub async fn run() -> Result<()> {
    let mut findings = Findings::default();
    let project = Project::find()?;
    let sources = project.as_ref().map(Project::sources).transpose()?.unwrap_or_default();
    let is_new = sources.is_empty()
        && project.as_ref().is_none_or(|project| project.plugin_files().is_ok_and(|files| files.is_empty()));
    // Plugins that are already built need no compiler, and a new project needs only one.
    let used = Language::ALL
        .into_iter()
        .filter(|language| is_new || sources.iter().any(|source| source.language() == Some(*language)));
    let checks: Vec<_> = used.map(toolchain::diagnose).collect();
    let one_will_do = is_new && checks.iter().any(|checks| checks.iter().all(Result::is_ok));
    for check in checks.into_iter().flatten() {
        match check {
            Ok(what) => findings.fine(what),
            Err((what, cure)) if one_will_do => findings.note("note", what, cure),
            Err((what, cure)) => findings.problem(what, cure),
        }
    }
    match project::cache_folder()
        .filter(|folder| std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).is_ok())
    {
        Some(folder) => findings.fine(format_args!("compiled plugins are cached in {}", folder.display())),
        None => findings.problem(
            "there is no cache folder to write to, so each run compiles its plugins",
            "set XDG_CACHE_HOME to a folder of your own",
        ),
    }
    match Workspace::of(project.clone(), &Overrides::default()) {
        Err(error) => findings
            .problem(format_args!("{error:#}"), "mend the file; `wasmcrawl settings --explain` lists the settings"),
        Ok(workspace) => {
            if let Err(error) = download::check_proxies_and_trust(&workspace.settings(None).settings()) {
                findings.problem(format_args!("{error:#}"), "correct it, or unset it");
            }
            match project {
                Some(_) => examine_project(&workspace, &mut findings).await?,
                None => findings.fine("this folder is in no project; `wasmcrawl genspider` would start one"),
            }
        }
    }
    writeln!(std::io::stdout(), "{}", findings.lines.join("\n"))?;
    ensure!(findings.problems == 0, "found {}", counted(findings.problems, "problem"));
    Ok(())
}

async fn examine_project(workspace: &Workspace, findings: &mut Findings) -> Result<()> {
    for source in workspace.stale_sources()? {
        findings.fine(format_args!(
            "{} has changed; the next `wasmcrawl crawl` or `wasmcrawl build` compiles it",
            source.folder.display()
        ));
    }
    let index = workspace.index().await?;
    index.broken.iter().for_each(|(_, error)| {
        findings.problem(error, "mend its source and run `wasmcrawl build`, or remove the file")
    });
    workspace.idle_tables(&index).iter().for_each(|problem| findings.problem(problem, "rename or remove that table"));
    for name in index.names() {
        match index.get(name) {
            Ok(plugin) if plugin.manifest.kind == Kind::Spider => examine_spider(workspace, &index, plugin, findings),
            Ok(plugin) => findings.fine(format_args!("the {} {name} is ready", plugin.manifest.kind)),
            Err(twins) => findings.problem(twins, "change NAME in one of their sources, or remove one of the files"),
        }
    }
    Ok(())
}

fn examine_spider(workspace: &Workspace, index: &Index, plugin: &Plugin, findings: &mut Findings) {
    let (manifest, resolved, before) = (&plugin.manifest, workspace.settings(Some(plugin)), findings.problems);
    let name = &manifest.name;
    for setting in &resolved.overruled {
        findings.problem(
            format_args!("{name} sets {setting} to more than the operator allows"),
            format_args!("set it under [spiders.{name}] in wasmcrawl.toml"),
        );
    }
    for component in component_names(&resolved.settings()).iter().filter(|component| index.named(component).is_empty())
    {
        findings.problem(
            format_args!("{name} is set to use the component {component}, which is not built"),
            "run `wasmcrawl build`, or correct the name in wasmcrawl.toml",
        );
    }
    let gate = Gate::new(
        Scope { domains: manifest.allowed_domains.clone(), may_leave_domains: false },
        Vec::new(),
        &resolved.settings(),
    );
    let refused = manifest.details.start_urls.iter().find_map(|text| match text.parse() {
        Ok(url) => gate
            .admit(Request::new(url, Default::default()), Purpose::Page)
            .err()
            .map(|(refusal, request)| (refusal, Redacted(&request.url).to_string(), Grant::of(&request.url))),
        Err(_) => Some((Refusal::BadUrl, text.clone(), None)),
    });
    if let Some((refusal, url, grant)) = refused {
        let about = Cause::Refused(refusal).about();
        let cure = match (refusal, grant) {
            (Refusal::Private, Some(grant)) => {
                format!("add \"{grant}\" to {} under [spiders.{name}] in wasmcrawl.toml", about.cure)
            }
            _ if about.cure.is_empty() => "write the whole URL, with http:// or https://".into(),
            _ => format!("change the URL or {}", about.cure),
        };
        findings.problem(format_args!("{name} would refuse its start URL {url}: {}", about.words), cure);
    }
    if findings.problems == before {
        findings.fine(format_args!("the spider {name} is ready"));
    }
}
