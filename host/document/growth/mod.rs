//! Tests how the cost of each parser and query grows with its input, and whether the budget is told of it.
//!
//! An input is a template whose short runs are repeated to some length, and to ten times that. Two
//! counts are taken, and no time. The budget's steps show what was charged. Valgrind's count of
//! instructions shows what was done, so work that no one charged for cannot hide.
//!
//! `GROWTH_CASES` asks for more generated templates, `GROWTH_SEED` for others, and `GROWTH_BYTES` for longer inputs.

mod cases;
#[path = "../../../fuzz/targets.rs"]
mod targets;

use std::process::Command;

use self::cases::{Cost, GrowthCase};
use super::{Budget, Extractor};
use crate::download::robots::rules as robots;

/// Ten times the input may cost this many times as much. A quadratic pass costs a hundred.
const LINEAR: f64 = 20.0;
/// The clock is read every few thousand steps, so one step may hide no more than this.
const MAX_INSTRUCTIONS_A_STEP: f64 = 100_000.0;

/// The variable that gives the run under Valgrind each case's length.
const COUNTED_LENGTHS: &str = "GROWTH_COUNTED_LENGTHS";

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

fn all_cases() -> Vec<GrowthCase> {
    let generated = cases::generated(setting("GROWTH_CASES", 3), setting("GROWTH_SEED", 1) as u64);
    cases::known().chain(generated).collect()
}

/// Returns the steps that are charged at a length, and at ten times that.
fn steps(case: &GrowthCase, bytes: usize) -> [f64; 2] {
    [bytes, 10 * bytes].map(|bytes| measured(case.target, &targets::grown(&case.template, bytes)))
}

/// Returns the length to measure a case at. Valgrind is slow, so a case that is known to charge for much work is
/// measured at a shorter length.
fn affordable_length(case: &GrowthCase, most: usize) -> usize {
    let is_costly = |bytes: &usize| steps(case, *bytes)[1] > 5.0 * most as f64;
    [most / 8, most / 4, most / 2].into_iter().find(is_costly).unwrap_or(most)
}

/// Returns the steps that were charged. Valgrind knows this function by its name.
#[inline(never)]
fn measured(target: &str, input: &str) -> f64 {
    let extractor = Extractor::new(Budget::ample());
    _ = targets::run(target, input.as_bytes(), &extractor);
    extractor.budget.steps_in_all() as f64
}

/// Runs the calling test again under Valgrind, and gives the instructions of each call of [`measured`].
fn instructions(lengths: &[usize]) -> Vec<f64> {
    let folder = tempfile::tempdir().unwrap();
    let (counts, function) = (folder.path().join("counts"), format!("{}::measured", module_path!()));
    let run = Command::new("valgrind")
        .args(["--tool=callgrind", "--collect-atstart=no", "--combine-dumps=yes", "--dump-line=no"])
        .args([format!("--toggle-collect={function}"), format!("--dump-after={function}")])
        .arg(format!("--callgrind-out-file={}", counts.display()))
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", std::thread::current().name().unwrap()])
        .env(COUNTED_LENGTHS, serde_json::json!(lengths).to_string())
        .output()
        .expect("this test needs Valgrind");
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    let counts = std::fs::read_to_string(counts).unwrap();
    let totals = counts.lines().filter_map(|line| line.strip_prefix("totals: ")?.parse().ok());
    totals.filter(|&total| total > 0.0).collect()
}

/// This test's inputs are long enough to reach the caps on depth, up to which a search rightly grows.
#[test]
fn a_parser_charges_steps_in_proportion_to_its_input() {
    let mut faults = Vec::new();
    for case in all_cases().iter().filter(|case| case.cost == Cost::Linear) {
        // Only what grows too fast at first is tried at the greater lengths.
        if [1000, 20_000, 60_000].into_iter().map(|bytes| steps(case, bytes)).all(|[short, long]| long > LINEAR * short)
        {
            faults.push(format!("{} {:?}", case.target, case.template));
        }
    }
    assert!(faults.is_empty(), "these are not linear:\n{}", faults.join("\n"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "Valgrind runs on Linux")]
fn work_that_grows_faster_than_its_input_is_charged_to_the_budget() {
    let cases = all_cases();
    if let Ok(lengths) = std::env::var(COUNTED_LENGTHS) {
        let lengths: Vec<usize> = serde_json::from_str(&lengths).unwrap();
        return cases.iter().zip(lengths).for_each(|(case, bytes)| _ = steps(case, bytes));
    }
    let lengths: Vec<_> = cases.iter().map(|case| affordable_length(case, setting("GROWTH_BYTES", 1000))).collect();
    let instructions = instructions(&lengths);
    assert_eq!(instructions.len(), 2 * cases.len());
    let mut faults = Vec::new();
    for ((case, bytes), done) in cases.iter().zip(lengths).zip(instructions.as_chunks::<2>().0) {
        let steps = steps(case, bytes);
        let (work_grew, steps_grew) = (done[1] / done[0], steps[1] / steps[0].max(1.0));
        let is_hidden = work_grew > LINEAR && work_grew > 2.5 * steps_grew;
        let is_cheap = case.cost != Cost::Unbudgeted && done[1] > MAX_INSTRUCTIONS_A_STEP * (steps[1] + 100.0);
        if is_hidden || is_cheap {
            faults.push(format!("{} {:?}: {done:?} instructions, {steps:?} steps", case.target, case.template));
        }
    }
    assert!(faults.is_empty(), "these do work that is not charged:\n{}", faults.join("\n"));
}
