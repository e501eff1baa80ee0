//! Gathers each `rust` block of the manual into a module. One that declares no spider is taken for
//! the body of a callback.

use std::path::{Path, PathBuf};

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=../../docs\ncargo::rerun-if-changed=../../README.md");
    let mut pages: Vec<PathBuf> = std::fs::read_dir("../../docs")?.flatten().map(|entry| entry.path()).collect();
    pages.retain(|page| page.extension().is_some_and(|suffix| suffix == "md"));
    pages.push("../../README.md".into());
    let mut modules = String::new();
    for page in pages {
        let name = page.file_stem().unwrap_or_default().to_string_lossy().to_lowercase().replace('-', "_");
        for (number, rest) in std::fs::read_to_string(&page)?.split("```rust\n").enumerate().skip(1) {
            let block = rest.split("```").next().unwrap_or_default();
            let body = format!(
                "use wasmcrawl_sdk::prelude::*;\nfn callback(page: &Response, out: &mut Output) -> Result<()> {{\n{block}Ok(())\n}}"
            );
            modules += &format!(
                "mod {name}_{number} {{\n{}\n}}\n",
                if block.contains("use wasmcrawl_sdk") { block } else { &body }
            );
        }
    }
    std::fs::write(Path::new(&std::env::var_os("OUT_DIR").unwrap_or_default()).join("blocks.rs"), modules)
}
