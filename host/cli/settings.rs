//! `wasmcrawl settings`

use std::io::Write;

use anyhow::Result;
use wasmcrawl::settings::{SetBy, TABLE};
use wasmcrawl::text::Printable;

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// Print one setting's value alone
    #[arg(long, value_name = "NAME", group = "one")]
    get: Option<String>,
    /// Print one setting of a Scrapy project as True or False
    #[arg(long, value_name = "NAME", group = "one")]
    getbool: Option<String>,
    /// Print it as a whole number
    #[arg(long, value_name = "NAME", group = "one")]
    getint: Option<String>,
    /// Print it as a number with a fraction
    #[arg(long, value_name = "NAME", group = "one")]
    getfloat: Option<String>,
    /// Print it as a list
    #[arg(long, value_name = "NAME", group = "one")]
    getlist: Option<String>,
    /// Show the values that this spider would run with
    #[arg(long, value_name = "NAME|FILE.wasm")]
    spider: Option<String>,
    /// Say what each setting means, as a Markdown table
    #[arg(long, conflicts_with_all = ["one", "spider"])]
    explain: bool,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: SettingsArgs) -> Result<()> {
    let mut out = std::io::stdout();
    if arguments.explain {
        return Ok(out.write_all(reference().as_bytes())?);
    }
    let runner = arguments.overrides.runner()?;
    let spider = match &arguments.spider {
        Some(name_or_file) => Some(runner.spider(name_or_file).await?),
        None => runner.default_spider().await?,
    };
    let SettingsArgs { get, getbool, getint, getfloat, getlist, .. } = arguments;
    let getters =
        [("get", get), ("getbool", getbool), ("getint", getint), ("getfloat", getfloat), ("getlist", getlist)];
    if let Some((getter, name)) = getters.iter().find_map(|(getter, name)| Some((*getter, name.as_ref()?))) {
        if let Some(spider) = spider.as_ref().filter(|spider| spider.is_scrapy())
            && let Some(text) = runner.scrapy_setting(spider, getter, name).await?
        {
            return Ok(text.split('\n').try_for_each(|line| writeln!(out, "{}", Printable(line)))?);
        }
        return Ok(writeln!(out, "{}", Printable(runner.setting_value(spider.as_ref(), name)?.redacted()))?);
    }
    for value in runner.setting_values(spider.as_ref()) {
        writeln!(out, "{:34}{:19}  ({})", value.setting.name, Printable(value.redacted()).to_string(), value.source)?;
    }
    Ok(())
}

fn reference() -> String {
    let rows = TABLE.iter().map(|row| {
        let spider = match row.set_by {
            SetBy::Operator => "no",
            SetBy::Spider => "yes",
            SetBy::SpiderLower | SetBy::SpiderSooner => "only lower",
            SetBy::SpiderHigher => "only higher",
        };
        let default = if row.default.is_empty() { String::new() } else { format!("`{}`", row.default) };
        format!("| `{}` | {default} | {spider} | {} |\n", row.name, row.help)
    });
    format!("| setting | default | a spider may set it | meaning |\n|---|---|---|---|\n{}", rows.collect::<String>())
}
