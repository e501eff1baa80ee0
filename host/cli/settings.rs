//! `wasmcrawl settings`

use std::io::Write;

use anyhow::Result;
use wasmcrawl::settings::{SetBy, TABLE};
use wasmcrawl::text::Printable;

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct SettingsArgs {
    /// Print one setting's value alone
    #[arg(long, value_name = "NAME")]
    get: Option<String>,
    /// Show the values that this spider would run with
    #[arg(long, value_name = "NAME|FILE.wasm")]
    spider: Option<String>,
    /// Say what each setting means, as a Markdown table
    #[arg(long, conflicts_with_all = ["get", "spider"])]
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
        None => None,
    };
    if let Some(name) = &arguments.get {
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
