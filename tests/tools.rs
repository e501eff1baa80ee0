//! The commands for working on a spider.

use std::io::Write;
use std::process::Stdio;

use crate::support::*;

#[test]
fn fetch_prints_what_the_spider_would_get() {
    let (site, folder) = (Site::new(), Folder::with(&["probe"]));
    site.raw("/old", redirect(302, "/new"))
        .raw("/new", reply(200, &["X-A: 1"], "é\r\n"))
        .raw("/gone", reply(404, &[], "sorry"));
    assert_eq!(folder.run(&format!("fetch {}", site.url("/old"))).ok().out, "é\r\n");
    assert_eq!(site.hits_on("/new")[0].header("x-probe"), Some("1"));
    let headers = folder.run(&format!("fetch --headers --no-redirect {}", site.url("/old"))).ok().out;
    assert!(headers.starts_with("302 ") && headers.contains("\nlocation: /new\n"), "{headers}");
    assert_eq!(
        Folder::empty()
            .run(&format!("fetch {} -s AUTOTHROTTLE_ENABLED=false", site.url("/gone")))
            .exits(1)
            .logs("404")
            .out,
        "sorry"
    );
    site.robots("User-agent: *\nDisallow: /");
    folder.run(&format!("fetch {}", site.url("/new"))).exits(1).logs("forbidden by robots.txt");
}

#[test]
fn parse_runs_one_callback_or_goes_to_the_depth_asked_for() {
    let (site, folder) = (Site::new(), Folder::with(&["rules", "probe"]));
    site.raw("/", reply(200, &[], "<main><a href=/product/1>")).pages(&["/product/1"]);
    let parse = |words: &str| folder.run(&format!("parse {}", site.url(words))).ok().out.replace(&site.url(""), "");
    let home = "# the link rules on /: 0 items, 1 request\nrequest {\"url\":\"/product/1\",\"callback\":\"product\"}\n";
    let product =
        "# product on /product/1: 1 item, 0 requests\nitem {\"url\":\"/product/1\",\"title\":\"/product/1\"}\n";
    assert_eq!((parse("/ --spider rules"), site.paths().len()), (home.into(), 1));
    assert_eq!(parse("/ --spider rules -d 2"), format!("{home}{product}"));
    assert_eq!(parse("/product/1 --spider rules"), product);
    assert!(parse("/ --spider probe -c tagged --state {\"id\":5}").contains("item {\"tag\":5}"));
    folder.run(&format!("parse {} --spider rules -c prodcut", site.url("/"))).exits(2).logs("did you mean product?");
}

#[test]
fn a_failed_callbacks_page_is_saved_and_one_command_runs_it_again_offline() {
    let (site, folder) = (Site::new(), Folder::with(&["login"]));
    site.pages(&["/"]);
    let run = folder.crawl(&format!("login {} -a user=ann -a password=hunter2", site.url("/"))).exits(3);
    let command = run.log.split_once("to run it again: wasmcrawl ").unwrap().1.lines().next().unwrap();
    let file = command.strip_prefix("parse ").unwrap();
    assert!(!folder.read(file).contains("hunter2"));
    folder.run(command).exits(3).logs("no form matches `input[type=password]` (at plugins/login/src/lib.rs:");
    folder.write(&file.replace(".json", ".body"), "<form><input type=password>");
    assert!(folder.run(command).ok().out.contains("?username=ann&password=REDACTED"));
    assert_eq!(site.paths(), ["/"]);
}

fn shell(folder: &Folder, target: &str, lines: &str) -> Run {
    let mut child = folder
        .command(&format!("shell {target}"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(lines.as_bytes()).unwrap();
    Run::of(child.wait_with_output().unwrap())
}

#[test]
fn the_shell_answers_each_line_of_a_pipe() {
    let (site, folder) = (Site::new(), Folder::with(&[]));
    folder.write("page.html", "<table><tr><td> a <b>é</b></table><script>x = {n: 1}</script>");
    let run = shell(
        &folder,
        "page.html",
        "\u{FEFF}text td\r\n\r\nxpath count(//b)\ncss table > tr\nxpath //table/tr\ncss td[\njs x\nre <(b)>",
    )
    .exits(1);
    assert_eq!(
        run.items(),
        [json!(["a é"]), json!(["1.0"]), json!([]), json!([]), json!(null), json!([{"n": 1}]), json!(["b"])]
    );
    assert_eq!(run.log.matches("inside a tbody").count(), 1);
    assert_eq!(shell(&folder, "page.html -s HTML_TREE=lxml", "text table > tr").ok().items(), [json!(["a é"])]);
    site.pages(&["/", "/next"]);
    assert_eq!(shell(&folder, &site.url("/"), "fetch next\ncss title::text\n").ok().items()[1], json!(["/next"]));
}

#[test]
fn completions_know_the_commands() {
    assert!(Folder::empty().run("completions bash").ok().out.contains("genspider"));
}

#[test]
fn each_command_gets_a_man_page() {
    let folder = Folder::empty();
    folder.run("manpages man/man1").ok();
    assert!(
        folder.read("man/man1/wasmcrawl.1").contains("genspider")
            && folder.read("man/man1/wasmcrawl-crawl.1").contains(r"\-\-urls")
    );
}

#[test]
fn each_of_the_doctors_findings_has_its_cure() {
    let folder = Folder::with(&["tree", "wayward"]);
    folder.write("wasmcrawl.toml", "[spiders.wayward]\nCONCURRENT_REQUESTS_PER_DOMAIN = 100");
    assert!(folder.run("doctor").ok().out.contains("the spider tree is ready"));

    folder.run("genspider new new.example").ok();
    assert!(folder.run("doctor").ok().out.contains("Rust has the target"));
    folder.write("wasmcrawl.toml", "[spiders.tre]");
    folder.write("plugins/broken.wasm", "");
    std::fs::copy(built("tree"), folder.path("plugins/twin.wasm")).unwrap();
    let run = Run::of(
        folder
            .command("doctor")
            .env("PATH", "")
            .env_remove("RUSTC")
            .env("https_proxy", "ftp://localhost")
            .output()
            .unwrap(),
    )
    .exits(1)
    .logs("6 problems");
    assert_eq!(run.out.matches("\n   cure  ").count(), 7);
    for finding in [
        "rustup.rs",
        "note     pages cannot be rendered",
        "https_proxy",
        "broken.wasm",
        "did you mean tree?",
        "twin.wasm",
        "wayward sets CONCURRENT_REQUESTS_PER_DOMAIN",
    ] {
        assert!(run.out.contains(finding), "{finding} is not in {}", run.out);
    }
}

#[test]
fn a_build_adds_to_the_authors_rustflags_wherever_they_are_set() {
    for (config, variable) in [
        ("build.rustflags = ['--cfg', 'mine']", None),
        ("target.wasm32-unknown-unknown.rustflags = '--cfg mine'", None),
        ("target.'cfg(target_family = \"wasm\")'.rustflags = ['--cfg=mine']", None),
        ("", Some("--cfg mine")),
    ] {
        let folder = Folder::with(&[]);
        let package = |name: &str| format!("package = {{ name = '{name}', edition = '2021' }}\n");
        let needs = format!("dependencies.digits.path = '{}'\n[workspace]", folder.path("digits").display());
        folder.write(".cargo/config.toml", config);
        folder.write("plugins/tiny/Cargo.toml", package("tiny") + &needs);
        folder
            .write("plugins/tiny/src/lib.rs", "#[no_mangle] extern \"C\" fn pick(n: usize) -> u8 { digits::pick(n) }");
        folder.write("digits/Cargo.toml", package("digits"));
        folder.write("digits/src/lib.rs", "#[cfg(mine)] pub fn pick(n: usize) -> u8 { [3, 1, 4][n] }");
        let (mut build, home) = (folder.command("build"), std::env::home_dir().unwrap());
        for (name, usual) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            build.env(name, std::env::var_os(name).unwrap_or(home.join(usual).into()));
        }
        build.env("HOME", folder.path("")).env_remove("RUSTFLAGS").envs(variable.map(|flags| ("RUSTFLAGS", flags)));
        let log = Run::of(build.output().unwrap()).log;
        let module =
            std::fs::read(folder.path(".wasmcrawl/target/wasm32-unknown-unknown/plugin/tiny.wasm")).expect(&log);
        assert!(String::from_utf8_lossy(&module).contains("~/digits/src/lib.rs"), "{config} {variable:?}");
    }
}
