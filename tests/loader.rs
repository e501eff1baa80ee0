//! Manifests, names, and files that are not what they should be.

use crate::support::*;

/// A plugin that is only a manifest. `work` runs before it answers.
fn plugin(name: &str, domain: &str, details: Value, work: &str) -> Vec<u8> {
    let details = details.to_string();
    let fields = [
        (100, 6),
        (200, name.len()),
        (40, usize::from(!domain.is_empty())),
        (400, details.len()),
        (0, 0),
        (300, domain.len()),
    ];
    let escaped = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\{byte:02x}")).collect::<String>();
    let record: Vec<u8> =
        fields.iter().flat_map(|&(at, length)| [at, length as u32]).flat_map(u32::to_le_bytes).collect();
    let data = [
        (0, &record[..]),
        (100, b"spider"),
        (200, name.as_bytes()),
        (300, domain.as_bytes()),
        (400, details.as_bytes()),
    ];
    let data: String =
        data.iter().map(|(at, bytes)| format!(r#"(data (i32.const {at}) "{}")"#, escaped(bytes))).collect();
    wat::parse_str(format!(
        r#"(component
            (core module $code (memory (export "memory") 1) (memory $more 1) {data}
                (func (export "describe") (result i32) {work} i32.const 0))
            (core instance $running (instantiate $code))
            (type $description (record (field "kind" string) (field "name" string) (field "allowed-domains" (list string)) (field "details" string)))
            (func $describe (result $description) (canon lift (core func $running "describe") (memory (core memory $running "memory"))))
            (instance $manifest (export "description" (type $description)) (export "describe" (func $describe)))
            (export "wasmcrawl:plugin/manifest@0.1.0" (instance $manifest)))"#
    ))
    .unwrap()
}

fn named(name: &str, domain: &str) -> Vec<u8> {
    plugin(name, domain, json!({}), "")
}

#[test]
fn each_broken_file_is_a_warning_with_its_cause_and_spoils_nothing() {
    let folder = Folder::with(&["tree"]);
    let whole = std::fs::read(built("tree")).unwrap();
    let grow = "(drop (memory.grow (i32.const 100))) (drop (memory.grow $more (i32.const 100)))";
    let broken = [
        ("empty", Vec::new(), "not a WebAssembly file"),
        ("cut", whole[..whole.len() / 2].to_vec(), "damaged"),
        ("module", wat::parse_str("(module)").unwrap(), "core module"),
        ("bare", wat::parse_str("(component)").unwrap(), "exports no manifest"),
        ("needy", wat::parse_str(r#"(component (import "future" (func)))"#).unwrap(), "does not offer"),
        ("huge", vec![0; 3 << 20], "PLUGIN_MAXSIZE"),
        ("nameless", named("", ""), "cannot be a spider's name"),
        ("misnamed", named("../a\x1b", ""), "cannot be a spider's name"),
        ("url", named("a", "https://a.example:8443/"), "write \"a.example\""),
        (
            "bossy",
            plugin("b", "", json!({"settings": {"ROBOTSTXT_OBEY": false}}), ""),
            "ROBOTSTXT_OBEY is the operator's",
        ),
        ("rule", plugin("e", "", json!({"rules": [{"allow": ["a("]}]}), ""), "`a⚠(`"),
        ("endless", plugin("c", "", json!({}), "(loop br 0)"), "time limit"),
        ("two-memories", plugin("d", "", json!({}), grow), "memory limit"),
    ];
    broken.iter().for_each(|(file, bytes, _)| folder.write(&format!("plugins/{file}.wasm"), bytes));
    let limits = "-s PLUGIN_TIMEOUT=0.5 -s PLUGIN_MEMORY_LIMIT=10MiB -s PLUGIN_MAXSIZE=2MiB";
    let run = folder.run(&format!("list {limits}")).ok();
    assert_eq!(run.out, "tree\n");
    for (file, _, cause) in broken {
        assert!(
            run.log.lines().any(|line| line.contains(&format!("plugins/{file}.wasm")) && line.contains(cause)),
            "{file}: {}",
            run.log
        );
    }
    assert!(!run.log.contains('\x1b'));
    let site = Site::new();
    site.pages(&["/"]);
    folder.crawl(&format!("tree {} {limits}", site.url("/"))).ok().titled(&["/"]);
}

#[test]
fn twins_are_reported_with_both_files_and_the_others_run() {
    let (site, folder) = (Site::new(), Folder::with(&["tree", "docs"]));
    site.pages(&["/"]);
    std::fs::copy(built("tree"), folder.path("plugins/anything.wasm")).unwrap();
    let both = "plugins/anything.wasm and plugins/tree.wasm";
    assert_eq!(folder.run("list").ok().logs(both).out, "docs\ntree\n");
    folder.crawl(&format!("tree {}", site.url("/"))).exits(1).logs(both);
    folder.crawl(&format!("docs {}", site.url("/"))).ok().titled(&["/"]);
    folder.crawl("doc").exits(1).logs("did you mean docs?");
}

#[test]
fn a_url_selects_the_one_spider_that_covers_it() {
    let (site, folder) = (Site::new(), Folder::with(&["tree"]));
    site.pages(&["/"]);
    folder.write("plugins/1.wasm", named("blog.localhost", "other.localhost"));
    folder.write("plugins/2.wasm", named("localhost", ""));
    folder.crawl(&site.url_on("www.localhost", "/")).ok().titled(&["/"]);
    folder
        .crawl(&site.url_on("www.blog.localhost", "/"))
        .exits(1)
        .logs("blog.localhost, tree; choose one with --spider");
    folder.crawl(&site.url_on("127.0.0.1", "/")).exits(1).logs("no spider covers 127.0.0.1");
    assert!(folder.run("inspect localhost").ok().out.contains("every public host"));
}

#[test]
fn a_known_plugin_is_listed_without_being_compiled_or_run() {
    let folder = Folder::with(&["tree"]);
    let list =
        |words: &str| Run::of(folder.command(words).env("XDG_CACHE_HOME", folder.path("cache")).output().unwrap()).ok();
    // No instance fits in this limit, so only the cache can answer.
    let without_room = "list -s PLUGIN_MEMORY_LIMIT=1";
    assert_eq!([without_room, "list"].map(|words| list(words).out), ["", "tree\n"]);
    std::fs::remove_dir_all(folder.path("cache/wasmcrawl/compiled")).unwrap();
    assert_eq!(list(without_room).out, "tree\n");
    assert!(!folder.path("cache/wasmcrawl/compiled").exists());
    folder.write("plugins/tree.wasm", named("changed", ""));
    assert_eq!(list("list").out, "changed\n");
}

#[test]
fn inspect_prints_the_manifest_as_json() {
    let manifest: Value = serde_json::from_str(&Folder::with(&["probe"]).run("inspect probe --json").ok().out).unwrap();
    assert_eq!(manifest["allowed_domains"], json!(["localhost"]));
    assert_eq!(manifest["callbacks"], json!(["parse", "tagged", "failed"]));
    assert_eq!((&manifest["stateless"], &manifest["arguments"][0]["default"]), (&json!(false), &json!("1")));
}
