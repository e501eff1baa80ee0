//! What `requirements.txt` installs. The packages are made here, in a folder that stands in for an index.

use std::process::Command;

use super::{python_project, python_spider};
use crate::support::*;

const PURE: &str = "py3-none-any";
const NATIVE: &str = "cp314-cp314-manylinux_2_28_x86_64";

/// Makes a wheel with one package, whose `BUILD` is its version and its tag.
fn wheel(folder: &Folder, name: &str, version: &str, tag: &str, needs: &str) {
    let (content, about) = (Folder::empty(), format!("{name}-{version}.dist-info"));
    let needs = if needs.is_empty() { String::new() } else { format!("Requires-Dist: {needs}\n") };
    content.write(&format!("{name}/__init__.py"), format!("BUILD = '{version} {tag}'"));
    content.write(
        &format!("{about}/METADATA"),
        format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"),
    );
    content.write(&format!("{about}/WHEEL"), format!("Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"));
    content.write(&format!("{about}/RECORD"), format!("{name}/__init__.py,,\n{about}/RECORD,,\n"));
    std::fs::create_dir_all(folder.path("index")).unwrap();
    let mut zip = Command::new("python3");
    zip.args(["-m", "zipfile", "-c"]).arg(folder.path(&format!("index/{name}-{version}-{tag}.whl")));
    assert!(zip.args([name, &about]).current_dir(content.path("")).status().unwrap().success());
}

fn require(folder: &Folder, lines: &str) {
    folder.write("plugins/a/requirements.txt", format!("--no-index\n--find-links ../../index\n{lines}\n"));
}

#[test]
fn a_native_dependency_holds_no_python_package_back_and_fails_only_when_it_is_used() {
    let top = "import dates, either, importlib.metadata, quick.inner
from quick import Base, Error
class Own(Base):
    field: quick.Table[int] | None";
    let folder =
        python_project(top, "{'builds': [dates.BUILD, either.BUILD], 'quick': importlib.metadata.version('quick')}");
    wheel(&folder, "dates", "0.1", PURE, "");
    wheel(&folder, "dates", "2.0", PURE, "quick");
    wheel(&folder, "quick", "3.0", NATIVE, "");
    [PURE, NATIVE].iter().for_each(|tag| wheel(&folder, "either", "1.0", tag, ""));
    require(&folder, "dates\neither");
    let run = folder.crawl("a").ok().logs("quick 3.0 has only native builds");
    assert_eq!(run.items(), [json!({"builds": ["2.0 py3-none-any", "1.0 py3-none-any"], "quick": "3.0"})]);
    assert!(!run.log.contains("in place of"), "{}", run.log);

    folder.write("plugins/a/main.py", python_spider("import quick.inner", "quick.inner.parse('a')"));
    let run = folder.crawl("a").exits(3).logs("quick.inner.parse cannot be used: quick 3.0 has only native builds");
    assert!(!run.log.contains("Installing"));
}

#[test]
fn an_old_python_package_is_never_taken_silently() {
    let folder = python_project("import dates", "{'build': dates.BUILD}");
    wheel(&folder, "dates", "0.1", PURE, "");
    wheel(&folder, "dates", "2.0", PURE, "unobtainable");
    folder.write("index/dates-3.0.tar.gz", "");
    for (line, newest) in [("dates", Some("3.0")), ("dates<3", Some("2.0")), ("dates==0.1", None)] {
        require(&folder, line);
        let run = folder.run("build").ok();
        let warning = format!("dates 0.1 is installed in place of {}", newest.unwrap_or_default());
        assert_eq!(run.log.contains(&warning), newest.is_some(), "{}", run.log);
    }
}

#[test]
fn no_code_of_a_python_package_runs_as_it_is_installed() {
    let folder = python_project("", "{}");
    let mark = format!("open({}, 'w')", json!(folder.path("ran")));
    folder.write("source/backend.py", &mark);
    folder.write(
        "source/pyproject.toml",
        "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']",
    );
    folder.write("plugins/a/pip.py", &mark);
    require(&folder, "../../source");
    folder.run("build").exits(1).logs("building a package would run its code");
    assert!(!folder.path("ran").exists());
}

#[test]
fn what_the_interpreter_provides_is_never_installed() {
    let folder = python_project("import dates, lxml", "{'lxml': lxml.__version__}");
    wheel(&folder, "dates", "2.0", PURE, "lxml==3.0");
    require(&folder, "dates\nScrapy==1.0\nw3lib<1");
    assert_eq!(folder.crawl("a").ok().items(), [json!({"lxml": "6.2.1"})]);
}

#[test]
fn a_native_python_package_with_a_fallback_keeps_it_even_in_an_old_version() {
    let folder = python_project("import markupsafe", "{'build': markupsafe.BUILD}");
    wheel(&folder, "markupsafe", "2.0", "cp38-cp38-manylinux2014_x86_64", "");
    require(&folder, "markupsafe==2.0");
    assert_eq!(folder.crawl("a").ok().items(), [json!({"build": "2.0 cp38-cp38-manylinux2014_x86_64"})]);
}

#[test]
fn a_pure_source_archive_is_installed_without_being_run() {
    let (folder, source) = (python_project("import plain, dates", "{'value': plain.VALUE}"), Folder::empty());
    wheel(&folder, "dates", "2.0", PURE, "");
    source.write("plain-1.0/setup.py", format!("open({}, 'w')", json!(folder.path("ran"))));
    source.write("plain-1.0/plain.py", "VALUE = 1");
    source.write("plain-1.0/plain.egg-info/PKG-INFO", "Name: plain\nVersion: 1.0\n");
    source.write("plain-1.0/plain.egg-info/requires.txt", "dates\n");
    let mut tar = Command::new("python3");
    tar.args(["-m", "tarfile", "-c"]).arg(folder.path("index/plain-1.0.tar.gz")).arg("plain-1.0");
    assert!(tar.current_dir(source.path("")).status().unwrap().success());
    require(&folder, "plain");
    assert_eq!(folder.crawl("a").ok().items(), [json!({"value": 1})]);
    assert!(!folder.path("ran").exists());
}
