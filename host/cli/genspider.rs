//! `wasmcrawl genspider`

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail};
use url::Url;

use super::workspace::{Overrides, Workspace};
use super::{Usage, console};
use crate::context::Log;
use crate::model::{Domain, Grant, needs_grant};
use crate::plugin::check_name;
use crate::project::{Language, NewSpider, Project, Source, TEMPLATES, write_file};
use crate::settings::ProjectFile;

#[derive(clap::Args)]
pub struct Arguments {
    /// The plugin's name: letters, digits, `.`, `-` and `_`
    #[arg(required_unless_present = "list")]
    name: Option<String>,
    /// The URL to start from, or a bare domain, which gets https. A component has none
    #[arg(value_name = "DOMAIN|URL")]
    site: Option<String>,
    /// The language to write it in: rust, python or js
    #[arg(long, default_value = "rust")]
    lang: Language,
    /// The template to start from
    #[arg(short, long, default_value = "basic", value_parser = clap::builder::PossibleValuesParser::new(TEMPLATES.iter().map(|template| template.name)))]
    template: String,
    /// List the templates
    #[arg(short, long)]
    list: bool,
    /// Overwrite a spider that is in the way
    #[arg(long)]
    force: bool,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let chosen = TEMPLATES.iter().find(|template| template.name == arguments.template);
    let (Some(name), Some(template), false) = (&arguments.name, chosen, arguments.list) else {
        return Ok(TEMPLATES
            .iter()
            .try_for_each(|template| writeln!(std::io::stdout(), "{:23}{}", template.name, template.about))?);
    };
    check_name(name).map_err(Usage)?;
    let url = match (&arguments.site, template.setting) {
        (Some(site), None) => Some(start_url(site).map_err(Usage)?),
        (None, Some(_)) => None,
        (None, None) => Err(Usage(format!("a spider needs a site, as in `wasmcrawl genspider {name} example.com`")))?,
        (Some(_), Some(_)) => {
            Err(Usage(format!("the template {} is for a component, which takes no site", template.name)))?
        }
    };
    let project = match Project::find()? {
        Some(project) => project,
        None => Project::create(Path::new(""))
            .inspect(|_| console::line("Made a project in this folder: wasmcrawl.toml and plugins/"))?,
    };

    let source = Source::for_name(&project, name);
    let index = Workspace::of(Some(project.clone()), &Overrides::default())?.index().await?;
    let mut namesakes = index.named(name).iter().map(|plugin| &plugin.path);
    if arguments.force {
        for path in namesakes.filter(|path| **path != source.wasm) {
            Log::general()
                .warn(format_args!("{} is named {name} too; neither runs until one is removed", path.display()));
        }
    } else if let Some(path) = namesakes.next() {
        bail!("{} is already named {name}; choose another name, or overwrite it with --force", path.display());
    } else if let Some(path) = [&source.folder, &source.wasm].into_iter().find(|path| path.exists()) {
        bail!("{} already exists; choose another name, or overwrite it with --force", path.display());
    }

    let main = NewSpider { name, url: url.as_ref(), template, language: arguments.lang }.write(&project)?;
    let Some(url) = url else {
        let setting = template.setting.unwrap_or_default();
        console::line(&format!(
            "Wrote the component {name} in {}\nUse it by adding this to wasmcrawl.toml, at the top or under [spiders.NAME]:\n\n    {setting} = [\"{name}\"]\n",
            main.display()
        ));
        return Ok(());
    };
    console::line(&format!("Wrote the spider {name} in {}", main.display()));
    if let Some(grant) = Grant::of(&url).filter(|_| needs_grant(&url)) {
        let path = project.settings_path();
        write_file(&path, ProjectFile::with_grant(&path, name, &grant)?.as_bytes())?;
        console::line(&format!(
            "{grant} is a private address, so {} now grants it to this spider in ALLOW_PRIVATE_HOSTS",
            path.display()
        ));
    }
    console::line(&format!("Build and run it with:\n\n    wasmcrawl crawl {name} -O items.jsonl\n"));
    Ok(())
}

fn start_url(site: &str) -> Result<Url, String> {
    let site = site.trim();
    let has_scheme = site.split_once("://").is_some_and(|(scheme, _)| !scheme.contains(['/', '?']));
    let url = if has_scheme { Url::parse(site) } else { Url::parse(&format!("https://{site}")) };
    let url = url.map_err(|error| format!("{site:?} is not a domain or a URL: {error}"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(format!("only http and https can be crawled, not {}", url.scheme()));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("leave the user and password out of the URL, or they would be built into the plugin".into());
    }
    url.host_str().unwrap_or_default().parse::<Domain>()?;
    Ok(url)
}
