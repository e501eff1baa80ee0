//! A Python plugin reads its own files as an ordinary tree, and nothing else.

use std::os::unix::fs::symlink;

use super::python_project;
use crate::support::*;

#[test]
fn python_reads_its_files_in_every_usual_way_on_a_machine_with_only_the_wasm_file() {
    let top = "import importlib.resources, inspect, linecache, os, pathlib, pkgutil, shared, shop.parts.one";
    let item = r#"{
        "open": open("data/prices.csv").read(),
        "seek": (file := open("data/large", "rb")).seek(-3, 2) and [file.read().decode(), os.path.getsize(file.name)],
        "whole": len(pathlib.Path("data/large").read_bytes()),
        "shared": pathlib.Path(shared.__file__).with_name("é b.txt").read_text(),
        "listed": [os.getcwd(), sorted(os.listdir()), len(os.listdir("data/many"))],
        "glob": [str(path) for path in pathlib.Path("data/../shop").resolve().rglob("*.txt")],
        "walked": [found.name for found in pkgutil.walk_packages(shop.__path__, "shop.")],
        "data": [pkgutil.get_data("shop", "parts/a.txt").decode(), importlib.resources.read_text("shop.parts", "a.txt")],
        "source": [inspect.getsource(shop.parts.one.f), linecache.getline(shared.__file__, 1)],
        "missing": [os.path.exists(path) for path in ("nothing", "main.py/x", "/etc/passwd", "../../wasmcrawl.toml")],
    }"#;
    let folder = python_project(top, item);
    for (path, content) in [
        ("shared.py", "A = 1\n"),
        ("é b.txt", "é"),
        ("a/data/prices.csv", "a,1\n"),
        ("a/data/large", &format!("{}end", "x".repeat(3 << 20))),
        ("a/shop/__init__.py", ""),
        ("a/shop/parts/__init__.py", ""),
        ("a/shop/parts/one.py", "def f():\n    pass\n"),
        ("a/shop/parts/a.txt", "text"),
    ] {
        folder.write(&format!("plugins/{path}"), content);
    }
    (0..1000).for_each(|number| folder.write(&format!("plugins/a/data/many/{number}"), ""));
    folder.run("build").ok();

    let elsewhere = Folder::empty();
    std::fs::copy(folder.path("plugins/a.wasm"), elsewhere.path("a.wasm")).unwrap();
    drop(folder);
    let run =
        Run::of(elsewhere.command("crawl a.wasm -s ALLOW_PRIVATE_HOSTS=localhost").env("PATH", "").output().unwrap())
            .ok();
    let expected = json!({
        "open": "a,1\n",
        "seek": ["end", (3 << 20) + 3],
        "whole": (3 << 20) + 3,
        "shared": "é",
        "listed": ["/project/plugins/a", ["data", "main.py", "shop"], 1000],
        "glob": ["/project/plugins/a/shop/parts/a.txt"],
        "walked": ["shop.parts", "shop.parts.one"],
        "data": ["text", "text"],
        "source": ["def f():\n    pass\n", "A = 1\n"],
        "missing": [false, false, false, false],
    });
    assert_eq!(run.items(), [expected]);
}

#[test]
fn python_imports_the_standard_library_as_it_runs() {
    let names = "asyncio configparser difflib email.mime.text fractions gzip html.parser ipaddress mimetypes sqlite3 \
                 statistics tarfile tomllib unittest xml.dom.minidom xml.etree.ElementTree zipfile";
    let item = format!(
        "{{'count': len([__import__(name) for name in '{names}'.split()]), 'text': b'\\x93\\xfa'.decode('shift_jis')}}"
    );
    assert_eq!(python_project("", &item).crawl("a").ok().items(), [json!({"count": 17, "text": "日"})]);
}

#[test]
fn python_cannot_write() {
    let top = "import os
def refusal(act, *given):
    try:
        act(*given)
    except OSError as error:
        return error.strerror
ACTS = [(open, 'new', 'w'), (open, 'main.py', 'a'), (open, 'main.py', 'r+'), (os.mkdir, 'new'), (os.remove, 'main.py'),
        (os.rename, 'main.py', 'new'), (os.utime, 'main.py')]";
    let folder = python_project(top, "{'refusals': [refusal(*act) for act in ACTS]}");
    assert_eq!(folder.crawl("a").ok().items(), [json!({"refusals": vec!["Read-only file system"; 7]})]);
    let folder = python_project("open('out.csv', 'w')", "{}");
    folder.run("build").exits(1).logs("'out.csv': a plugin can only read its files");
    assert!(!folder.path("plugins/a/out.csv").exists());
}

#[test]
fn a_python_plugin_holds_no_secrets_no_tools_and_nothing_from_outside_the_project() {
    let item = "{'files': sorted(str(path)[17:] for path in pathlib.Path('/project').rglob('*') if path.is_file())}";
    let (folder, outside) = (python_project("import pathlib", item), Folder::empty());
    outside.write("key", "secret");
    for path in [
        ".env",
        "data/kept.txt",
        "data/.env",
        "env/pyvenv.cfg",
        "plugins/.env",
        "plugins/other/main.js",
        "plugins/a/.env.local",
        "plugins/a/production.env",
        "plugins/a/.git/config",
        "plugins/a/__pycache__/main.pyc",
        "plugins/a/tools/pyvenv.cfg",
        "plugins/a/tools/lib/a.py",
    ] {
        folder.write(path, "secret");
    }
    for (target, link) in [
        (outside.path("key"), "plugins/a/key"),
        (outside.path(""), "plugins/a/outside"),
        (outside.path("key"), "data/key"),
        (folder.path(".env"), "plugins/a/settings"),
        (folder.path("wasmcrawl.toml"), "plugins/a/operators"),
        (folder.path("env/pyvenv.cfg"), "plugins/a/config"),
        (folder.path("data"), "plugins/a/data"),
        (folder.path("nothing"), "plugins/a/dangling"),
        (folder.path("plugins/a"), "plugins/a/circle"),
    ] {
        symlink(target, folder.path(link)).unwrap();
    }
    let mentions = "# kept.txt .env.local production.env config main.pyc main.js key settings operators 'outside'";
    let main = std::fs::read_to_string(folder.path("plugins/a/main.py")).unwrap();
    folder.write("plugins/a/main.py", format!("{main}\n{mentions}\n"));
    let run = folder.crawl("a").ok().logs("plugins/a/key is left out");
    assert_eq!(run.items(), [json!({"files": ["a/data/kept.txt", "a/main.py"]})]);
}

#[test]
fn a_python_plugin_with_malformed_files_is_refused() {
    let folder = python_project("", "{}");
    folder.run("build").ok();
    let whole = std::fs::read(folder.path("plugins/a.wasm")).unwrap();
    let escaping = [&whole[..], b"\0\x18\x0fwasmcrawl-files\x01\x04../a\0\0"].concat();
    for (bytes, fault) in [(&whole[..whole.len() - 1], "cut short"), (&escaping, "not a plain relative path")] {
        folder.write("other.wasm", bytes);
        folder.run("crawl other.wasm").exits(1).logs("its files cannot be read").logs(fault);
    }
}
