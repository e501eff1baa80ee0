//! Building a JavaScript plugin with componentize-qjs, which loads the author's code and packs a snapshot.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, anyhow};

use super::compiler::{Compiler, run};
use super::{Project, write_file};

pub const COMPILER: Compiler = Compiler {
    name: "componentize-qjs",
    version: "0.5.0",
    needs: "Node.js with npm",
    probe: || npm("--version"),
    install: |compiler, folder| {
        let mut install = npm("install");
        install
            .args(["--ignore-scripts", "--no-audit", "--prefix"])
            .arg(folder)
            .arg(format!("{}@{}", compiler.name, compiler.version));
        install
    },
};

fn npm(verb: &str) -> Command {
    let mut npm = Command::new(crate::os::NPM);
    npm.arg(verb);
    npm
}

pub fn build(project: &Project, folder: &Path, out: &Path) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().display();
    // The compiler sees nothing outside plugins/.
    let entry = project.plugins().join(format!("node_modules/.wasmcrawl/{name}.js"));
    let main = serde_json::Value::from(format!("../../{name}/main.js"));
    let code = format!(
        "import {{ exportsOf }} from \"wasmcrawl/exports\";\nimport * as main from {main};\n\nexport const {{ manifest, spider, hooks }} = exportsOf(main.default);\n"
    );
    write_file(&entry, code.as_bytes())?;

    let mut compiler = Command::new("node");
    compiler.arg(COMPILER.fetched()?.join("node_modules/componentize-qjs/cli.mjs")).args([
        "--sync",
        "--world",
        "spider-plugin",
        "--wit",
    ]);
    compiler
        .arg(project.scratch().join("wit"))
        .arg("--js")
        .arg(entry)
        .arg("--module-root")
        .arg(project.plugins())
        .arg("--output")
        .arg(out);
    run(&mut compiler).map_err(|error| explained(&error.to_string()).map_or(error, |own| anyhow!(own)))
}

/// Returns the compiler's last cause, with the author's file and line.
fn explained(output: &str) -> Option<String> {
    let (_, error) = output.split_once("Error: ")?;
    let cause = error.lines().next()?.rsplit("Error: ").next()?;
    if let Some((module, importer)) =
        cause.strip_prefix("Error resolving module ").and_then(|rest| rest.split_once(" from '"))
    {
        let importer = importer.split('\'').next()?;
        return Some(format!(
            "plugins{importer} imports {module}, which is not in plugins/ or a node_modules there; Node's own modules do not exist in the sandbox"
        ));
    }
    let location = error
        .lines()
        .skip(1)
        .filter(|line| !line.contains("/node_modules/"))
        .find_map(|line| line.find('/').map(|at| line[at..].trim_end_matches(')')));
    Some(location.map_or(cause.into(), |location| format!("{cause} (at plugins{location})")))
}
