//! Runs the whole-document cases of html5lib-tests' `tree-construction` folder:
//!
//!     cargo run --example html5lib -- path/to/tree-construction

use anyhow::{Context, Result, ensure};

fn main() -> Result<()> {
    let folder = std::env::args_os().nth(1).context("give the tree-construction folder")?;
    let (mut passed, mut failed) = (0, 0);
    for entry in std::fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_none_or(|suffix| suffix != "dat") {
            continue;
        }
        let text = format!("\n\n{}", String::from_utf8_lossy(&std::fs::read(&path)?));
        // wasmcrawl parses whole documents, with scripting off.
        for case in text
            .split("\n\n#data")
            .skip(1)
            .filter(|case| !case.contains("\n#document-fragment") && !case.contains("\n#script-on"))
        {
            let (page, rest) = case.split_once("\n#errors").context("a case has no #errors")?;
            let (_, expected) = rest.split_once("\n#document\n").context("a case has no #document")?;
            let page = page.strip_prefix('\n').unwrap_or(page);
            if wasmcrawl::html_outline(page).trim_end() == expected.trim_end() {
                passed += 1;
            } else {
                failed += 1;
                println!("differs in {}: {page:?}", path.file_name().unwrap_or_default().display());
            }
        }
    }
    println!("{passed} of {} trees are as expected", passed + failed);
    ensure!(passed > 0 && passed >= 99 * failed, "that is less than 99%");
    Ok(())
}
