//! The unit tests of the Python packages, which are in `tests/python/cases` and run inside the sandbox.

use std::path::Path;

use crate::support::*;

/// `PYTHON_CASES=MODULE` or `PYTHON_CASES=MODULE::FUNCTION` runs only the cases whose names begin so.
#[test]
fn python_unit_tests_pass_in_the_sandbox() {
    let folder = Folder::copy_of(&Path::new(ROOT).join("tests/python"));
    let only = std::env::var("PYTHON_CASES").unwrap_or_default();
    let run = folder.run(&format!("crawl unit -a only={only} -O outcomes.jsonl"));
    let written = std::fs::read_to_string(folder.path("outcomes.jsonl")).unwrap_or_default();
    let outcomes: Vec<Value> = written.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let failure = |outcome: &Value| Some(format!("{}\n{}", outcome["case"], outcome["error"].as_str()?));
    let failures: Vec<String> = outcomes.iter().filter_map(failure).collect();
    assert!(failures.is_empty(), "{} of {} cases failed:\n\n{}", failures.len(), outcomes.len(), failures.join("\n"));
    run.ok();
    assert!(!outcomes.is_empty(), "no case's name begins with {only:?}");
}
