//! A plugin that misbehaves costs one page, and the log names the URL and the cause.

use crate::support::*;

const ROOMY: &str = "-s PLUGIN_MEMORY_LIMIT=32MiB";
const HASTY: &str = "-s PLUGIN_TIMEOUT=1";

#[track_caller]
fn costs_one_page(path: &str, limits: &str, cause: &str) -> Run {
    let site = Site::new();
    site.page("/", &[path, "/before"]).page(path, &["/lost"]).page("/before", &["/after"]).pages(&["/after", "/lost"]);
    let run = crawl("rogue", &format!("{} {limits} -s CONCURRENT_REQUESTS=1", site.url("/")));
    let run = run.exits(3).titled(&["/", "/before", "/after"]).counts("spider_exceptions/count", 1);
    let line = run.log.lines().find(|line| line.contains("[rogue] ERROR")).unwrap();
    assert!(line.contains(&site.url(path)) && line.contains(cause), "{line}");
    run
}

#[test]
fn an_endless_loop_or_sleep() {
    costs_one_page("/loop", HASTY, "time limit of 1 s (PLUGIN_TIMEOUT)");
    costs_one_page("/sleep", HASTY, "time limit");
}

#[test]
fn a_query_that_would_take_for_ever() {
    for path in ["/costly-query", "/costly-xpath", "/costly-pattern"] {
        costs_one_page(path, HASTY, "time limit");
    }
}

#[test]
fn a_memory_hog() {
    costs_one_page("/hog", ROOMY, "memory limit of 32 MiB (PLUGIN_MEMORY_LIMIT)");
}

#[test]
fn a_stack_overflow() {
    costs_one_page("/recurse", "", "stack overflow");
    costs_one_page("/recurse-with-big-frames", "", "stack overflow");
}

#[test]
fn a_panic_names_its_file_and_line() {
    costs_one_page("/panic", "", "panic: on purpose (at tests/plugins/rogue/src/lib.rs:");
}

#[test]
fn a_flood_of_what_the_host_would_have_to_hold() {
    for path in ["/flood-items", "/flood-requests", "/flood-store", "/flood-strings", "/flood-documents"] {
        costs_one_page(path, "-s PLUGIN_MEMORY_LIMIT=8MiB", "PLUGIN_MEMORY_LIMIT");
    }
}

#[test]
fn a_flood_of_log_lines() {
    for path in ["/flood-log", "/flood-stdout"] {
        let run = costs_one_page(path, "", "flooded the log").logs("further lines are left out");
        assert!(run.log.len() < 2 << 20);
    }
}

#[test]
fn attempts_at_files_sockets_and_the_environment() {
    costs_one_page("/files", "", "no folder is open");
    costs_one_page("/environment", "", "the environment is empty");
    costs_one_page("/tcp", "", "no TCP: access-denied");
    costs_one_page("/udp", "", "no UDP: access-denied");
    costs_one_page("/lookup", "", "no lookup: permanent-resolver-failure");
    costs_one_page("/exit", "", "exit status 0");
}

#[test]
fn forged_nodes_items_and_headers() {
    costs_one_page("/forged-node", "", "a node that is not from this call");
    costs_one_page("/forged-item", "", "not valid JSON");
    costs_one_page("/host-header", "", "the header Host is set by wasmcrawl alone");
    costs_one_page("/split-header", "", "line break");
}

#[test]
fn a_spiders_text_cannot_forge_a_line_or_drive_the_terminal() {
    let site = Site::new();
    site.pages(&["/shout"]);
    let run = crawl("rogue", &site.url("/shout")).ok().titled(&["/shout", "\x1b[2J\u{9b}2J"]);
    let run = run.logs(r"WARNING: one\n2030").logs(r"INFO: printed \u{1b}]0;title\u{7}");
    assert!(!(run.log + &run.out).contains(|c: char| c.is_control() && c != '\n'));
}

#[test]
fn a_limit_on_address_space_leaves_the_walls_standing() {
    let (site, folder) = (Site::new(), Folder::with(&["rogue"]));
    let paths = ["/hog", "/recurse-with-big-frames", "/after"];
    site.page("/", &paths).pages(&paths);
    let run = folder.run_after("ulimit -v 4000000", &format!("crawl rogue {}", site.url("/")));
    run.exits(3).titled(&["/", "/after"]).logs("PLUGIN_MEMORY_LIMIT").logs("stack overflow");
}
