//! `wasmcrawl genspider`

use std::io::Write;
use std::path::Path;

use anyhow::{Result, bail, ensure};
use clap::builder::PossibleValuesParser;
use url::Url;
use wasmcrawl::Log;
use wasmcrawl::project::{Language, NewSpider, PluginSource, Project, TEMPLATES, check_plugin_name, parse_start_url};
use wasmcrawl::runner::{LoadedPlugin, UsageError};

use super::flags::{SettingFlags, parse_url};
use super::{console, edit};

#[derive(clap::Args)]
pub struct GenspiderArgs {
    /// The plugin's name: letters, digits, `.`, `-` and `_`
    #[arg(required_unless_present_any = ["list", "dump"])]
    name: Option<String>,
    /// The URL to start from, or a bare domain. A component has none
    #[arg(value_name = "DOMAIN|URL")]
    site: Option<String>,
    /// The language of a plugin: rust, python or js. Without it, a Scrapy project gets a Scrapy spider, and any other gets Rust if that is installed, or else Python
    #[arg(long)]
    lang: Option<Language>,
    /// The template to start from
    #[arg(short, long, default_value = "basic", value_parser = template_names())]
    template: String,
    /// List the templates
    #[arg(short, long)]
    list: bool,
    /// Overwrite a spider of the same name
    #[arg(long)]
    force: bool,
    /// Print a template, and write nothing
    #[arg(short, long, value_name = "TEMPLATE", value_parser = template_names(), hide_possible_values = true)]
    dump: Option<String>,
    /// Open the new source in your editor, as `wasmcrawl edit` does
    #[arg(short, long)]
    edit: bool,
    #[command(flatten)]
    overrides: SettingFlags,
}

fn template_names() -> PossibleValuesParser {
    PossibleValuesParser::new(TEMPLATES.iter().map(|template| template.name))
}

pub async fn run(arguments: GenspiderArgs) -> Result<()> {
    let chosen = arguments.dump.as_ref().unwrap_or(&arguments.template);
    let chosen = TEMPLATES.iter().find(|template| template.name == chosen);
    let language = arguments.lang.unwrap_or_else(Language::usual);
    if let Some(template) = chosen.filter(|_| arguments.dump.is_some()) {
        let is_scrapy = arguments.lang.is_none() && arguments.overrides.runner()?.is_scrapy();
        let source = if is_scrapy { template.scrapy_source()? } else { template.source(language) };
        return Ok(std::io::stdout().write_all(source.as_bytes())?);
    }
    let (Some(name), Some(template), false) = (&arguments.name, chosen, arguments.list) else {
        return Ok(TEMPLATES
            .iter()
            .try_for_each(|template| writeln!(std::io::stdout(), "{:23}{}", template.name, template.about))?);
    };
    check_plugin_name(name).map_err(UsageError)?;
    let url = match (&arguments.site, template.setting) {
        (Some(site), None) => Some(parse_start_url(parse_url(site)?.as_str()).map_err(UsageError)?),
        (None, Some(_)) => None,
        (None, None) => {
            Err(UsageError(format!("a spider needs a site, as in `wasmcrawl genspider {name} example.com`")))?
        }
        (Some(_), Some(_)) => {
            Err(UsageError(format!("the template {} is for a component, which takes no site", template.name)))?
        }
    };
    let project = match Project::find()? {
        Some(project) => project,
        None => Project::create(Path::new(""))
            .inspect(|_| console::line("Made a project in this folder: wasmcrawl.toml and plugins/"))?,
    };

    let runner = arguments.overrides.runner_in(Some(project.clone()))?;
    let spider = NewSpider { name, url: url.as_ref(), template, language };
    let module = match arguments.lang {
        None if runner.is_scrapy() => Some(spider.module_in(&runner.folder_for_new_spiders().await?)),
        Some(_) | None => None,
    };
    let source = PluginSource::for_name(&project, name);
    let namesakes = runner.plugins_named(name).await?;
    let mut namesakes = namesakes.iter().map(LoadedPlugin::path);
    if arguments.force {
        for path in namesakes.filter(|path| **path != source.wasm && module.is_none()) {
            Log::general()
                .warn(format_args!("{} is named {name} too; neither runs until one is removed", path.display()));
        }
    } else if let Some(path) = namesakes.next() {
        ensure!(
            module.is_none(),
            "the project has a spider named {name}; choose another name, or overwrite it with --force"
        );
        bail!("{} is already named {name}; choose another name, or overwrite it with --force", path.display());
    } else if let Some(path) = module.iter().chain([&source.folder, &source.wasm]).find(|path| path.exists()) {
        bail!("{} already exists; choose another name, or overwrite it with --force", path.display());
    }

    let main = match module {
        Some(module) => spider.write_module(&module).map(|()| module)?,
        None => spider.write(&project)?,
    };
    match url {
        Some(url) => introduce_spider(&project, name, &url, &main)?,
        None => console::line(&format!(
            "Wrote the component {name} in {}\nUse it by adding this to wasmcrawl.toml, at the top or under [spiders.NAME]:\n\n    {} = [\"{name}\"]\n",
            main.display(),
            template.setting.unwrap_or_default()
        )),
    }
    if arguments.edit { edit::open(&runner, &main).await } else { Ok(()) }
}

/// Grants a new spider its site if that is private, and says how to run it.
fn introduce_spider(project: &Project, name: &str, url: &Url, main: &Path) -> Result<()> {
    console::line(&format!("Wrote the spider {name} in {}", main.display()));
    if let Some(grant) = project.grant_if_private(name, url)? {
        let path = project.settings_path();
        console::line(&format!(
            "{grant} is a private address, so {} now grants it to this spider in ALLOW_PRIVATE_HOSTS",
            path.display()
        ));
    }
    console::line(&format!("Run it with:\n\n    wasmcrawl crawl {name} -O items.jsonl\n"));
    Ok(())
}
