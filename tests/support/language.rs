//! Running one test with plugins in each language.

use std::fs::{self, File};
use std::path::Path;

use super::{Folder, ROOT, Run, kept, share_builds, wasmcrawl};

/// As `--lang` takes it.
#[derive(Clone, Copy, PartialEq)]
pub struct Language(pub &'static str);

pub const RUST: Language = Language("rust");
pub const PYTHON: Language = Language("python");
pub const JS: Language = Language("js");

/// Makes three tests of each function that takes a [`Language`].
macro_rules! in_each_language {
    ($($test:ident,)*) => {
        in_each_language!(rust RUST $($test)*);
        in_each_language!(python PYTHON $($test)*);
        in_each_language!(js JS $($test)*);
    };
    ($module:ident $language:ident $($test:ident)*) => {
        mod $module {
            $(#[test] fn $test() { super::$test(super::$language) })*
        }
    };
}
pub(crate) use in_each_language;

fn newest(folder: &Path) -> Option<std::time::SystemTime> {
    walkdir::WalkDir::new(folder).into_iter().flatten().filter_map(|entry| entry.metadata().ok()?.modified().ok()).max()
}

impl Language {
    /// Builds a plugin in a project that is kept, since a script takes seconds to compile. `write` puts its source there.
    fn built(self, name: &str, write: impl FnOnce(&Path)) -> Vec<u8> {
        let project = kept(&format!("{}/{name}", self.0));
        let lock = File::options().append(true).create(true).open(project.join("wasmcrawl.toml")).unwrap();
        lock.lock().unwrap();
        share_builds(&project);
        write(&project);
        let wasm = project.join(format!("plugins/{}.wasm", name.replace('-', "_")));
        if ["guest-sdk", "wit"]
            .map(|shared| newest(&Path::new(ROOT).join(shared).join(if shared == "wit" { "" } else { self.0 })))
            .into_iter()
            .any(|edited| edited > newest(&wasm))
        {
            _ = fs::remove_file(&wasm);
        }
        let run = Run::of(wasmcrawl(&project).args(["inspect", name]).output().unwrap()).ok();
        assert!(!run.log.contains("warning"), "{}", run.log);
        fs::read(wasm).unwrap()
    }

    /// A project with these plugins, each in this language if `tests/scripts` has it.
    pub fn with(self, plugins: &[&str]) -> Folder {
        let source = |name| Path::new(ROOT).join("tests/scripts").join(self.0).join(name);
        let (own, others): (Vec<&str>, Vec<&str>) = plugins.iter().partition(|name| source(**name).exists());
        let folder = Folder::with(&others);
        for name in own {
            let copy = |project: &Path| {
                for file in source(name).read_dir().unwrap().flatten().filter(|file| file.path().is_file()) {
                    let (to, content) =
                        (project.join("plugins").join(name).join(file.file_name()), fs::read(file.path()).unwrap());
                    if fs::read(&to).ok().as_ref() != Some(&content) {
                        fs::create_dir_all(to.parent().unwrap()).and_then(|()| fs::write(to, content)).unwrap();
                    }
                }
            };
            folder.write(&format!("plugins/{name}.wasm"), self.built(name, copy));
        }
        folder
    }

    pub fn crawl(self, spider: &str, words: &str) -> Run {
        self.with(&[spider]).crawl(&format!("{spider} {words}"))
    }

    /// Adds the plugin that `genspider` makes of a template, under the template's name. Returns what `genspider` said.
    pub fn generate(self, template: &str, site: &str, folder: &Folder) -> String {
        let (words, mut said) =
            (format!("genspider --force --lang {} -t {template} {template} {site}", self.0), String::new());
        let plugin = self.built(template, |project| {
            said = Run::of(wasmcrawl(project).args(words.split_whitespace()).output().unwrap()).ok().log
        });
        folder.write(&format!("plugins/{template}.wasm"), plugin);
        said
    }
}
