//! `wasmcrawl inspect`

use std::io::Write;

use anyhow::Result;

use super::workspace::{Overrides, Workspace};
use crate::context::Printable;
use crate::document::Rule;
use crate::model::terminal_safe_json;
use crate::plugin::{Kind, Plugin};
use crate::settings::Settings;

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_name = "NAME|FILE.wasm")]
    spider: String,
    /// Print the manifest as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: Overrides,
}

pub async fn run(arguments: Arguments) -> Result<()> {
    let workspace = Workspace::open(&arguments.overrides)?;
    let plugin = workspace.plugin(&arguments.spider).await?;
    let mut out = std::io::stdout();
    if arguments.json {
        let mut manifest = serde_json::to_value(&plugin.manifest)?;
        manifest["file"] = plugin.path.display().to_string().into();
        return Ok(writeln!(out, "{}", terminal_safe_json(serde_json::to_string_pretty(&manifest)?))?);
    }
    for (label, lines) in rows(&plugin, &workspace.settings(Some(&plugin)).settings()) {
        for (number, line) in lines.iter().enumerate() {
            writeln!(out, "{:17}{}", if number == 0 { label } else { "" }, Printable(line))?;
        }
    }
    Ok(())
}

fn each<T: ToString>(values: &[T]) -> Vec<String> {
    values.iter().map(T::to_string).collect()
}

/// A row with no lines is left out.
fn rows(Plugin { path, manifest, .. }: &Plugin, settings: &Settings) -> Vec<(&'static str, Vec<String>)> {
    let details = &manifest.details;
    let mut domains = each(&manifest.allowed_domains);
    if domains.is_empty() {
        domains.push("none are listed, so it may contact every public host".into());
    } else if details.may_leave_domains {
        domains.push("and it declares that it may leave them, so it may contact every public host".into());
    }
    let arguments = details.arguments.iter().map(|argument| match (&argument.default, argument.required) {
        (Some(default), _) => format!("{} (default: {default})", argument.name),
        (None, true) => format!("{} (required)", argument.name),
        (None, false) => format!("{} (optional)", argument.name),
    });
    let mut rows = vec![("name", each(&[&manifest.name])), ("file", each(&[path.display()]))];
    let hooks = ("hooks", (!details.hooks.is_empty()).then(|| details.hooks.join(", ")).into_iter().collect());
    if manifest.kind != Kind::Spider {
        rows.extend([("kind", each(&[manifest.kind])), ("settings", arguments.collect()), hooks]);
        return rows;
    }
    rows.extend([
        ("allowed domains", domains),
        ("fenced to", each(&settings.allowed_domains)),
        ("private hosts", each(&settings.allow_private_hosts)),
        ("start URLs", each(&details.start_urls)),
        ("arguments", arguments.collect()),
        ("settings", details.settings.iter().map(|(name, value)| format!("{name} = {value}")).collect()),
        ("link rules", details.rules.iter().map(rule).collect()),
        ("sitemap rules", details.sitemap_rules.iter().map(rule).collect()),
        ("callbacks", each(&[details.callbacks.join(", ")])),
        hooks,
        (
            "runs on",
            each(&[if details.stateless {
                "all cores, as it keeps no state"
            } else {
                "one instance, which keeps its state"
            }]),
        ),
    ]);
    rows
}

fn rule(rule: &Rule) -> String {
    let lists = [
        ("", &rule.allow),
        (" but not ", &rule.deny),
        (" within ", &rule.within_css),
        (" within ", &rule.within_xpath),
    ];
    let taken: String = lists
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(word, list)| format!("{word}{}", list.join(" or ")))
        .collect();
    let callback = rule.callback.as_ref().map(|name| format!(" to {name}")).unwrap_or_default();
    format!(
        "{}{taken}{callback}{}",
        if rule.allow.is_empty() { "any" } else { "" },
        if rule.follow { ", and on" } else { "" }
    )
}
