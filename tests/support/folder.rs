//! An empty folder to run `wasmcrawl` in, and the plugins that tests put there.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::LazyLock;

use serde_json::Value;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What is kept from one test run to the next: built plugins and their caches.
pub fn kept(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn script(path: &Path, body: &str) {
    // Written by another process: a file that this one had open for writing could be "busy".
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let written =
        Command::new("sh").args(["-c", r#"printf '#!/bin/sh\n%s\n' "$1" > "$0""#]).arg(path).arg(body).status();
    assert!(written.unwrap().success());
    fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
}

/// Comes first on PATH, so that no test can change the machine's toolchain.
static GUARD: LazyLock<PathBuf> = LazyLock::new(|| {
    script(
        &kept("guard").join("rustup"),
        "echo 'Tests do not run rustup. Run them with scripts/with-wasm.' >&2; exit 1",
    );
    kept("guard")
});

pub fn wasmcrawl(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wasmcrawl"));
    let path = format!("{}:{}", GUARD.display(), std::env::var("PATH").unwrap());
    command.current_dir(folder).stdin(Stdio::null()).env("PATH", path).env("XDG_CACHE_HOME", kept("cache"));
    for proxy in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
        command.env_remove(proxy).env_remove(proxy.to_uppercase());
    }
    let is_setting = |name: &str| name.starts_with("WASMCRAWL_") || name.starts_with("AWS_");
    std::env::vars_os()
        .filter(|(name, _)| name.to_str().is_some_and(is_setting))
        .for_each(|(name, _)| _ = command.env_remove(name));
    command
}

/// Lets a project reuse the dependencies that other tests have compiled.
pub fn share_builds(project: &Path) {
    fs::create_dir_all(project.join(".wasmcrawl")).unwrap();
    _ = symlink(kept("builds"), project.join(".wasmcrawl/target"));
}

/// The example spiders and those in `tests/plugins`, built.
static PLUGINS: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = kept("plugins");
    let lock = File::create(project.join("wasmcrawl.toml")).unwrap();
    lock.lock().unwrap();
    share_builds(&project);
    fs::create_dir_all(project.join("plugins")).unwrap();
    for source in ["plugins", "tests/plugins"]
        .iter()
        .flat_map(|folder| Path::new(ROOT).join(folder).read_dir().unwrap().flatten())
    {
        if source.path().join("Cargo.toml").exists() {
            _ = symlink(source.path(), project.join("plugins").join(source.file_name()));
        }
    }
    // Looking for a spider that is not there builds whatever is out of date, and nothing else.
    let run = Run::of(wasmcrawl(&project).args(["inspect", "none-such"]).output().unwrap());
    assert!(!run.log.contains("warning: cannot build"), "{}", run.log);
    project.join("plugins")
});

/// The first Scrapy project on a machine builds the interpreter, which no test's patience should have to cover.
static INTERPRETER: LazyLock<()> = LazyLock::new(|| {
    let project = tempfile::tempdir().unwrap();
    fs::write(project.path().join("scrapy.cfg"), "[settings]\ndefault = settings\n").unwrap();
    fs::write(project.path().join("settings.py"), "").unwrap();
    Run::of(wasmcrawl(project.path()).arg("list").output().unwrap()).ok();
});

pub fn built(name: &str) -> PathBuf {
    PLUGINS.join(format!("{name}.wasm"))
}

pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn empty() -> Self {
        Self(tempfile::Builder::new().prefix("a folder ").tempdir().unwrap())
    }

    pub fn copy_of(source: &Path) -> Self {
        let folder = Self::empty();
        for file in walkdir::WalkDir::new(source).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
            folder.write(file.path().strip_prefix(source).unwrap().to_str().unwrap(), fs::read(file.path()).unwrap());
        }
        folder
    }

    /// A project that holds these plugins, and whose crawls do not wait for autothrottle.
    pub fn with(plugins: &[&str]) -> Self {
        let folder = Self::empty();
        folder.write("wasmcrawl.toml", "AUTOTHROTTLE_ENABLED = false\n");
        plugins.iter().for_each(|name| folder.write(&format!("plugins/{name}.wasm"), fs::read(built(name)).unwrap()));
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        if name == "scrapy.cfg" {
            LazyLock::force(&INTERPRETER);
        }
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The words are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = wasmcrawl(self.0.path());
        command.args(words.split_whitespace());
        command
    }

    pub fn run(&self, words: &str) -> Run {
        Run::of(self.command(words).output().unwrap())
    }

    /// Runs it from a shell, after a command such as `ulimit`.
    pub fn run_after(&self, before: &str, words: &str) -> Run {
        let (own, mut shell) = (self.command(words), Command::new("sh"));
        shell
            .arg("-c")
            .arg(format!(r#"{before}; exec "$0" "$@""#))
            .arg(own.get_program())
            .args(own.get_args())
            .current_dir(self.0.path());
        own.get_envs().for_each(|(name, value)| _ = shell.env(name, value.unwrap_or_default()));
        Run::of(shell.output().unwrap())
    }

    pub fn spawn(&self, words: &str) -> Child {
        self.command(words).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn crawl(&self, words: &str) -> Run {
        let run = self.run(&format!("crawl {words} --stats-file stats.json"));
        Run { stats: serde_json::from_str(&self.read("stats.json")).unwrap(), ..run }
    }
}

/// Crawls with one of the built plugins, in a project of its own.
pub fn crawl(spider: &str, words: &str) -> Run {
    Folder::with(&[spider]).crawl(&format!("{spider} {words}"))
}

pub fn signal(child: &Child, name: &str) {
    assert!(Command::new("sh").args(["-c", &format!("kill -s {name} {}", child.id())]).status().unwrap().success());
}

pub struct Run {
    pub code: Option<i32>,
    pub out: String,
    pub log: String,
    pub stats: Value,
}

impl Run {
    pub fn of(output: Output) -> Self {
        let log = String::from_utf8(output.stderr).unwrap();
        assert!(!log.contains("panicked at"), "{log}");
        Self { code: output.status.code(), out: String::from_utf8(output.stdout).unwrap(), log, stats: Value::Null }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.log);
        self
    }

    #[track_caller]
    pub fn ok(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn logs(self, text: &str) -> Self {
        assert!(
            self.log.contains(text),
            "{text:?} is not in:\n{}",
            &self.log[self.log.floor_char_boundary(self.log.len().saturating_sub(5000))..]
        );
        self
    }

    /// Asserts that exactly these titles became items, each once.
    #[track_caller]
    pub fn titled(self, titles: &[&str]) -> Self {
        let mut expected = titles.to_vec();
        expected.sort();
        assert_eq!(self.sorted("title"), expected, "{}", self.log);
        self
    }

    #[track_caller]
    pub fn counts(self, key: &str, count: u64) -> Self {
        assert_eq!(self.stats[key].as_u64().unwrap_or(0), count, "{key} in {}", self.stats);
        self
    }

    pub fn items(&self) -> Vec<Value> {
        self.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// One text field of each item that has it.
    pub fn sorted(&self, field: &str) -> Vec<String> {
        let mut values: Vec<_> =
            self.items().iter().filter_map(|item| item[field].as_str().map(String::from)).collect();
        values.sort();
        values
    }

    /// The item whose `url` ends like this.
    #[track_caller]
    pub fn item(&self, end: &str) -> Value {
        let found = self.items().into_iter().find(|item| item["url"].as_str().is_some_and(|url| url.ends_with(end)));
        found.unwrap_or_else(|| panic!("no item for {end} in:\n{}\n{}", self.out, self.log))
    }
}
