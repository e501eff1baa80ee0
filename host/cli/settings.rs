//! `wasmcrawl settings`

use std::io::Write;

use anyhow::Result;

use super::Usage;
use super::workspace::{Overrides, Workspace};
use crate::context::Printable;
use crate::settings::{self, TABLE, Who};

#[derive(clap::Args)]
pub struct Arguments {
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
    overrides: Overrides,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let mut out = std::io::stdout();
    if arguments.explain {
        return Ok(out.write_all(reference().as_bytes())?);
    }
    let workspace = Workspace::open(&arguments.overrides)?;
    let plugin = match &arguments.spider {
        Some(word) => Some(workspace.spider(word).await?),
        None => None,
    };
    let chosen = workspace.settings(plugin.as_ref()).chosen;
    if let Some(name) = &arguments.get {
        return Ok(writeln!(out, "{}", Printable(chosen[settings::position(name).map_err(Usage)?].shown()))?);
    }
    for chosen in chosen {
        writeln!(out, "{:34}{:19}  ({})", chosen.row.name, Printable(chosen.shown()).to_string(), chosen.source)?;
    }
    Ok(())
}

fn reference() -> String {
    let rows = TABLE.iter().map(|row| {
        let spider = match row.who {
            Who::Operator => "no",
            Who::Spider => "yes",
            Who::SpiderLower | Who::SpiderSooner => "only lower",
            Who::SpiderHigher => "only higher",
        };
        let default = if row.default.is_empty() { String::new() } else { format!("`{}`", row.default) };
        format!("| `{}` | {default} | {spider} | {} |\n", row.name, row.help)
    });
    format!("| setting | default | a spider may set it | meaning |\n|---|---|---|---|\n{}", rows.collect::<String>())
}
