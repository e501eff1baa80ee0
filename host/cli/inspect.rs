//! `wasmcrawl inspect`

use std::io::Write;

use anyhow::Result;
use wasmcrawl::Settings;
use wasmcrawl::runner::{DeclaredRule, LoadedPlugin};
use wasmcrawl::text::{Printable, terminal_safe_json};

use super::flags::SettingFlags;

#[derive(clap::Args)]
pub struct InspectArgs {
    #[arg(value_name = "NAME|FILE.wasm")]
    spider: String,
    /// Print the manifest as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    overrides: SettingFlags,
}

pub async fn run(arguments: InspectArgs) -> Result<()> {
    let runner = arguments.overrides.runner()?;
    let plugin = runner.plugin(&arguments.spider).await?;
    let mut out = std::io::stdout();
    if arguments.json {
        let mut manifest = plugin.manifest_json()?;
        manifest["file"] = plugin.path().display().to_string().into();
        return Ok(writeln!(out, "{}", terminal_safe_json(serde_json::to_string_pretty(&manifest)?))?);
    }
    for (label, lines) in rows(&plugin, &runner.settings(Some(&plugin))) {
        for (number, line) in lines.iter().enumerate() {
            writeln!(out, "{:17}{}", if number == 0 { label } else { "" }, Printable(line))?;
        }
    }
    Ok(())
}

fn each<T: ToString>(values: &[T]) -> Vec<String> {
    values.iter().map(T::to_string).collect()
}

/// Returns each label with its lines. A row with no lines is not printed.
fn rows(plugin: &LoadedPlugin, settings: &Settings) -> Vec<(&'static str, Vec<String>)> {
    let declared = plugin.declarations();
    let mut domains = declared.allowed_domains;
    if domains.is_empty() {
        domains.push("none are listed, so it may contact every public host".into());
    } else if declared.may_leave_domains {
        domains.push("and it declares that it may leave them, so it may contact every public host".into());
    }
    if declared.may_leave_domains {
        domains.push("it may run its own scripts in rendered pages, which can send data to every public host".into());
    }
    let arguments = declared.arguments.iter().map(|argument| match (&argument.default, argument.is_required) {
        (Some(default), _) => format!("{} (default: {default})", argument.name),
        (None, true) => format!("{} (required)", argument.name),
        (None, false) => format!("{} (optional)", argument.name),
    });
    let mut rows = vec![("name", each(&[plugin.name()])), ("file", each(&[plugin.path().display()]))];
    let hooks = ("hooks", (!declared.hooks.is_empty()).then(|| declared.hooks.join(", ")).into_iter().collect());
    if !plugin.is_spider() {
        rows.extend([("kind", each(&[plugin.kind_name()])), ("settings", arguments.collect()), hooks]);
        return rows;
    }
    rows.extend([
        ("allowed domains", domains),
        ("fenced to", each(&settings.allowed_domains)),
        ("private hosts", each(&settings.allow_private_hosts)),
        ("start URLs", each(&declared.start_urls)),
        ("arguments", arguments.collect()),
        ("settings", declared.settings.iter().map(|(name, value)| format!("{name} = {value}")).collect()),
        ("link rules", declared.link_rules.iter().map(rule).collect()),
        ("sitemap rules", declared.sitemap_rules.iter().map(rule).collect()),
        ("callbacks", each(&[declared.callbacks.join(", ")])),
        hooks,
        (
            "runs on",
            each(&[if declared.is_stateless {
                "all cores, as it keeps no state"
            } else {
                "one instance, which keeps its state"
            }]),
        ),
    ]);
    rows
}

fn rule(rule: &DeclaredRule) -> String {
    let lists = [
        ("", &rule.allow),
        (" but not ", &rule.deny),
        (" within ", &rule.within_css),
        (" within ", &rule.within_xpath),
    ];
    let taken: String = lists
        .iter()
        .filter(|(_, list)| !list.is_empty())
        .map(|(prefix, list)| format!("{prefix}{}", list.join(" or ")))
        .collect();
    let callback = rule.callback.as_ref().map(|name| format!(" to {name}")).unwrap_or_default();
    format!(
        "{}{taken}{callback}{}",
        if rule.allow.is_empty() { "any" } else { "" },
        if rule.follow { ", and on" } else { "" }
    )
}
