//! From an empty folder to a crawl.

use crate::support::*;

fn edit(folder: &Folder, file: &str, old: &str, new: &str) {
    let text = folder.read(file);
    assert!(text.contains(old), "{text}");
    folder.write(file, text.replace(old, new));
}

#[test]
fn a_new_spider_crawls_and_is_rebuilt_when_it_is_edited() {
    let (site, folder) = (Site::new(), Folder::empty());
    site.page("/", &["/a"]).pages(&["/a", "/edited"]);
    share_builds(&folder.path(""));
    folder
        .run(&format!("genspider --lang rust -t crawl 1my-site.v2 {}", site.url("/")))
        .ok()
        .logs("ALLOW_PRIVATE_HOSTS");
    folder.run("list").ok().logs("is not listed until it is built");
    folder.crawl("1my-site.v2").ok().logs("Building plugins/a1my_site_v2").titled(&["/", "/a"]);

    let plugin = std::fs::read(folder.path("plugins/a1my_site_v2.wasm")).unwrap();
    let home = format!("{}/", std::env::home_dir().unwrap().display());
    assert!(!String::from_utf8_lossy(&plugin).contains(&home), "a plugin names no home folder");

    let unchanged = Run::of(folder.command("crawl 1my-site.v2").env("PATH", "").output().unwrap());
    unchanged.ok().titled(&["/", "/a"]);

    let source = "plugins/a1my_site_v2/src/lib.rs";
    let (first, written) = (folder.read(source), folder.path(source).metadata().unwrap().modified().unwrap());
    edit(&folder, source, &site.url("/"), &site.url("/edited"));
    folder.crawl("1my-site.v2").ok().titled(&["/edited"]);

    // An older file, then others of the very same date.
    let edited = folder.read(source);
    for (text, titles) in [(&first, &["/", "/a"][..]), (&edited, &["/edited"]), (&first, &["/", "/a"])] {
        folder.write(source, text);
        std::fs::File::open(folder.path(source)).unwrap().set_modified(written).unwrap();
        folder.crawl("1my-site.v2").ok().titled(titles);
    }

    edit(&folder, source, "title::text", "title::txt");
    folder.crawl("1my-site.v2").exits(3).logs(&format!("`title⚠::txt` (at {source}:"));

    edit(&folder, source, "Self::parse", "Self::prase");
    folder.crawl("1my-site.v2").exits(1).logs("prase").logs("cannot build");
    folder.crawl(&site.url("/")).exits(1).logs("whose source does not build");

    folder.run(&format!("genspider basic {}", site.url("/"))).ok();
    folder.crawl("basic").ok().titled(&["/"]);
    folder.run("build").exits(1).logs("Built the spider basic").logs("1 of 2 did not build");
}

#[test]
fn genspider_overwrites_nothing_unasked() {
    let folder = Folder::with(&[]);
    folder.run("genspider a-b www.Example.com").ok();
    let first = folder.read("plugins/a_b/src/lib.rs");
    assert!(first.contains(r#"&["www.example.com"]"#) && first.contains(r#"&["https://www.example.com/"]"#));
    std::fs::copy(built("tree"), folder.path("plugins/other.wasm")).unwrap();
    for name in ["a-b", "a_b", "tree", "other"] {
        folder.run(&format!("genspider {name} x.example")).exits(1).logs("--force");
    }
    for words in [
        "../up x.example",
        "ok ftp://x.example",
        "ok https://me:secret@x.example",
        "ok x.example -t nope",
        "ok *.example",
    ] {
        folder.run(&format!("genspider {words}")).exits(2);
    }
    assert_eq!(folder.read("plugins/a_b/src/lib.rs"), first);
    assert_eq!(folder.read("wasmcrawl.toml"), "AUTOTHROTTLE_ENABLED = false\n");
    folder.run("genspider --force a-b x.example").ok();
    assert!(folder.read("plugins/a_b/src/lib.rs").contains("x.example"));
}

#[test]
fn a_grant_is_added_to_the_settings_as_they_were() {
    let folder = Folder::empty();
    folder.write("wasmcrawl.toml", "# mine\nALLOW_PRIVATE_HOSTS = ['db.localhost'] # shared\n");
    folder.run("genspider a.b http://[::1]:81/").ok();
    let expected = "# mine\nALLOW_PRIVATE_HOSTS = ['db.localhost'] # shared\n\n[spiders.\"a.b\"]\nALLOW_PRIVATE_HOSTS = [\"db.localhost\", \"[::1]:81\"]\n";
    assert_eq!(folder.read("wasmcrawl.toml"), expected);
}

#[test]
fn startproject_makes_a_project_once() {
    let folder = Folder::empty();
    folder.run("list").exits(1).logs("no wasmcrawl.toml");
    folder.run("startproject new").ok();
    folder.run("startproject new").exits(1).logs("already");
    assert_eq!(Run::of(folder.command("list").current_dir(folder.path("new/plugins")).output().unwrap()).ok().out, "");
}

#[test]
fn settings_rank_from_the_default_to_the_command_line() {
    let folder = Folder::with(&["probe"]);
    let get = |words: &str| folder.run(&format!("settings --get RETRY_TIMES {words}")).ok().out;
    assert_eq!(get(""), "2\n");
    folder.write("wasmcrawl.toml", "\u{FEFF}RETRY_TIMES = 3\r\n");
    assert_eq!([get(""), get("--spider probe")], ["3\n", "1\n"]);
    folder.write(
        "wasmcrawl.toml",
        "[spiders.probe]\nRETRY_TIMES = 4\nDEFAULT_REQUEST_HEADERS = { Authorization = 'hunter2' }",
    );
    assert_eq!([get("--spider probe"), get("--spider probe -s RETRY_TIMES=5")], ["4\n", "5\n"]);
    let all = folder.run("settings --spider probe").ok().out;
    assert!(all.contains("(project, for this spider)") && !all.contains("hunter2"), "{all}");
}

#[test]
fn a_mistake_in_the_settings_names_its_place_and_its_cure() {
    let folder = Folder::with(&["tree"]);
    folder.crawl("tree -s DOWNLOAD_DEALY=1").exits(2).logs("did you mean DOWNLOAD_DELAY?");
    let mistakes = [
        ("\nUSER_AGENT = bot", "wasmcrawl.toml: line 2"),
        ("[spiders.tree]\nRETRY_TIMES = 'often'", "[spiders.tree]: RETRY_TIMES: expected a whole number"),
        ("[spiders.a.b]\nRETRY_TIMES = 1", "[spiders.\"a.b\"]"),
    ];
    for (text, message) in mistakes {
        folder.write("wasmcrawl.toml", text);
        folder.run("list").exits(1).logs(message);
    }
    folder.write("wasmcrawl.toml", "[spiders.tre]\nRETRY_TIMES = 1");
    folder.run("list").ok().logs("did you mean tree?");
}

#[test]
fn a_missing_target_is_added_only_where_rustup_manages_the_toolchain() {
    let folder = Folder::empty();
    folder.run("genspider a a.example").ok();
    script(&folder.path("bin/rustc"), &format!("echo '{}'", folder.path("rust").display()));
    script(&folder.path("bin/rustup"), "echo \"fake rustup: $*\"");
    script(&folder.path("bin/cargo"), "echo 'fake cargo' >&2; exit 1");
    let build = |path: &str| {
        Run::of(folder.command("build").env("PATH", folder.path(path)).env_remove("RUSTC").output().unwrap()).exits(1)
    };
    build("nowhere").logs("install Rust");
    assert!(!build("bin").logs("rust-std-wasm32-unknown-unknown").log.contains("fake"));
    folder.write("rust/lib/rustlib/multirust-config.toml", "");
    build("bin").logs("fake rustup: target add wasm32-unknown-unknown").logs("fake cargo");
}

#[test]
fn the_demo_builds_its_spider_and_crawls_its_shop() {
    let run = Folder::empty().run("demo");
    let run = run.ok().logs("refused https://partner.example/kettles: offsite").logs("3 not fetched: offsite");
    assert_eq!(run.items().len(), 9);
    let item = run.item("/product/8");
    assert_eq!(
        [&item["name"], &item["description"], &item["tags"]],
        [&json!("Felt slippers"), &json!("Warm & quiet."), &json!(["floor"])]
    );
}
