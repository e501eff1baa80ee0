//! Finding each thing that would stop a build or a crawl, with its cure.

use std::fmt::Display;

use anyhow::Result;

use super::spider_loader::component_names;
use super::{LoadedPlugin, Runner};
use crate::download;
use crate::download::{Gate, Purpose, Scope};
use crate::model::{Cause, Grant, Refusal, Render, Request};
use crate::plugin::Index;
use crate::project::{self, Language, Project, toolchain};
use crate::secrets::Redacted;
use crate::settings::Settings;

/// One finding of `wasmcrawl doctor`. It may quote a plugin, so it must be escaped before it is printed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Diagnosis {
    /// Something is in order.
    Fine(String),
    /// Something is missing that the project can do without.
    Note { what: String, cure: String },
    /// Something would stop a build or a crawl.
    Problem { what: String, cure: String },
}

impl Diagnosis {
    fn fine(what: impl Display) -> Self {
        Self::Fine(what.to_string())
    }

    pub(super) fn problem(what: impl Display, cure: impl Display) -> Self {
        Self::Problem { what: what.to_string(), cure: cure.to_string() }
    }
}

/// Examines the compilers that a project needs, and the user's cache folder. It reads no settings.
pub fn diagnose_tools(project: Option<&Project>) -> Result<Vec<Diagnosis>> {
    let mut findings = Vec::new();
    let sources = project.map(Project::sources).transpose()?.unwrap_or_default();
    let is_scrapy = project.is_some_and(Project::is_scrapy);
    let is_new = !is_scrapy
        && sources.is_empty()
        && project.is_none_or(|project| project.plugin_files().is_ok_and(|files| files.is_empty()));
    // Plugins that are already built need no compiler, and a new project needs only one.
    let used = Language::ALL.into_iter().filter(|language| {
        is_new
            || is_scrapy && *language == Language::Python
            || sources.iter().any(|source| source.language() == Some(*language))
    });
    let checks: Vec<_> = used.map(toolchain::diagnose).collect();
    let one_will_do = is_new && checks.iter().any(|checks| checks.iter().all(Result::is_ok));
    for check in checks.into_iter().flatten() {
        match check {
            Ok(what) => findings.push(Diagnosis::fine(what)),
            Err((what, cure)) if one_will_do => findings.push(Diagnosis::Note { what, cure }),
            Err((what, cure)) => findings.push(Diagnosis::problem(what, cure)),
        }
    }
    match project::cache_folder()
        .filter(|folder| std::fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).is_ok())
    {
        Some(folder) => {
            findings.push(Diagnosis::fine(format_args!("compiled plugins are cached in {}", folder.display())))
        }
        None => findings.push(Diagnosis::problem(
            "there is no cache folder to write to, so each run compiles its plugins",
            "set XDG_CACHE_HOME to a folder of your own",
        )),
    }
    Ok(findings)
}

impl Runner {
    /// Examines the proxies, the trusted certificates, the browser and each of the project's plugins. It builds nothing.
    pub async fn diagnose(&self) -> Result<Vec<Diagnosis>> {
        self.diagnose_spiders(&[]).await
    }

    /// Does as [`Runner::diagnose`], but of a Scrapy project's spiders examines only these, if any are named.
    pub async fn diagnose_spiders(&self, names: &[String]) -> Result<Vec<Diagnosis>> {
        let mut findings = Vec::new();
        if let Err(error) = download::check_proxies_and_trust(&self.settings(None)) {
            findings.push(Diagnosis::problem(format_args!("{error:#}"), "correct it, or unset it"));
        }
        findings.extend(examine_browser(&self.settings(None)).await);
        match self.project {
            Some(_) => examine_project(self, names, &mut findings).await?,
            None => {
                findings.push(Diagnosis::fine("this folder is in no project; `wasmcrawl genspider` would start one"))
            }
        }
        Ok(findings)
    }
}

/// Starts the browser. A project can do without one, unless its settings ask for it.
async fn examine_browser(settings: &Settings) -> Vec<Diagnosis> {
    match download::check_browser(settings).await {
        Ok((browser, weaknesses)) => {
            let cure = "allow namespaces, which containers often forbid, and install the browser for all users";
            let notes = weaknesses.into_iter().map(|what| Diagnosis::Note { what: what.into(), cure: cure.into() });
            [Diagnosis::fine(format_args!("pages can be rendered by {browser}"))].into_iter().chain(notes).collect()
        }
        Err(problem) => {
            let (what, cure) =
                problem.rsplit_once("; ").unwrap_or((&problem, "name a Chromium or Chrome in RENDER_BROWSER"));
            let (what, cure) = (format!("pages cannot be rendered: {what}"), cure.into());
            let is_needed = settings.render != Render::Off || settings.render_browser.is_some();
            vec![if is_needed { Diagnosis::Problem { what, cure } } else { Diagnosis::Note { what, cure } }]
        }
    }
}

async fn examine_project(runner: &Runner, names: &[String], findings: &mut Vec<Diagnosis>) -> Result<()> {
    for source in runner.stale_sources()? {
        findings.push(Diagnosis::fine(format_args!(
            "{} has changed; the next `wasmcrawl crawl` or `wasmcrawl build` compiles it",
            source.folder.display()
        )));
    }
    let index = runner.index().await?;
    index.broken.iter().for_each(|(_, error)| {
        findings.push(Diagnosis::problem(error, "fix its source and run `wasmcrawl build`, or remove the file"))
    });
    runner
        .unused_tables(&index)
        .iter()
        .for_each(|problem| findings.push(Diagnosis::problem(problem, "rename or remove that table")));
    for name in index.names() {
        match index.get(name).cloned().map(LoadedPlugin) {
            Ok(plugin) if plugin.is_spider() => examine_spider(runner, &index, &plugin, findings),
            Ok(plugin) => findings.push(Diagnosis::fine(format_args!("the {} {name} is ready", plugin.kind_name()))),
            Err(duplicates) => findings.push(Diagnosis::problem(
                duplicates,
                "change NAME in one of their sources, or remove one of the files",
            )),
        }
    }
    if runner.is_scrapy() {
        findings.extend(runner.examine_scrapy_project(&index, names).await);
    }
    Ok(())
}

pub(super) fn examine_spider(runner: &Runner, index: &Index, spider: &LoadedPlugin, findings: &mut Vec<Diagnosis>) {
    let (manifest, resolved, before) = (&spider.0.manifest, runner.resolve(Some(spider)), findings.len());
    let name = &manifest.name;
    for setting in &resolved.overruled {
        findings.push(Diagnosis::problem(
            format_args!("{name} sets {setting} to more than the operator allows"),
            format_args!("set it under [spiders.{name}] in wasmcrawl.toml"),
        ));
    }
    for component in component_names(&resolved.settings()).iter().filter(|component| index.named(component).is_empty())
    {
        findings.push(Diagnosis::problem(
            format_args!("{name} is set to use the component {component}, which is not built"),
            "run `wasmcrawl build`, or correct the name in wasmcrawl.toml",
        ));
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
            (Refusal::Private, Some(grant)) if manifest.is_trusted => {
                format!("add \"{grant}\" to the list {} in settings.py, or give it with -s", about.cure)
            }
            (Refusal::Private, Some(grant)) => {
                format!("add \"{grant}\" to {} under [spiders.{name}] in wasmcrawl.toml", about.cure)
            }
            _ if about.cure.is_empty() => "write the whole URL, with http:// or https://".into(),
            _ => format!("change the URL or {}", about.cure),
        };
        findings
            .push(Diagnosis::problem(format_args!("{name} would refuse its start URL {url}: {}", about.words), cure));
    }
    if findings.len() == before {
        findings.push(Diagnosis::fine(format_args!("the spider {name} is ready")));
    }
}
