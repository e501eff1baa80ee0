//! Describes pages for `scripts/fit_content.py`: `content_features MODEL FEATURES PAGE...`.
//!
//! It prints a line of JSON for each page, and writes the features of all their blocks as little-endian floats.

use std::io::Write;

use anyhow::{Context, Result, bail};
use wasmcrawl::ContentTrainer;

fn main() -> Result<()> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [model, features, pages @ ..] = arguments.as_slice() else {
        bail!("usage: content_features MODEL FEATURES PAGE...")
    };
    let trainer = ContentTrainer::new(&std::fs::read_to_string(model)?).context("the model is malformed")?;
    let mut features = std::fs::File::create(features)?;
    for page in pages {
        let bytes = std::fs::read(page)?;
        let described = trainer.describe(&String::from_utf8_lossy(&bytes));
        let (blocks, rows) = described.with_context(|| format!("{page} takes too long"))?;
        writeln!(std::io::stdout(), "{}", serde_json::to_string(&blocks)?)?;
        features.write_all(&rows.into_iter().flat_map(f32::to_le_bytes).collect::<Vec<_>>())?;
    }
    Ok(())
}
