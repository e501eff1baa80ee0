//! Generated robots.txt files against Protego, Scrapy's parser, which serves as the oracle.
//!
//! The files keep clear of where the two differ on purpose. The last test has those cases.

use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use fastrand::Rng;
use serde::Serialize;
use url::Url;

use super::Rules;

const PROTEGO: &str = "protego==0.7.0";
const ORACLE: &str = "
import json, sys
from protego import Protego
def answer(text, agent, urls):
    rules = Protego.parse(text)
    return [rules.can_fetch(url, agent) for url in urls], rules.crawl_delay(agent) or 0
print(json.dumps([answer(**case) for case in json.loads(sys.stdin.buffer.read())]))
";

/// The folder that Protego is installed in. It is kept beside the test's binary for later runs.
static PACKAGES: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = std::env::current_exe().unwrap().with_file_name(PROTEGO);
    if !folder.join("protego").exists() {
        let mut pip = Command::new("python3");
        pip.args(["-m", "pip", "install", "--quiet", "--only-binary=:all:", PROTEGO, "--target"]).arg(&folder);
        assert!(pip.status().expect("this test needs Python with pip").success());
    }
    folder
});

// The pieces that files are made of, separated by `¦`.
const AGENTS: &str = "TeaBot/1.0¦teabot¦Mozilla/5.0 (compatible; TeaBot/1.0; +https://t.example/about)¦Other/2 (Linux)";
const NAMES: &str =
    "*¦*¦*¦teabot¦TeaBot¦*teabot*¦teabot*¦bot¦*BadBot*¦other¦Googlebot¦Mozilla/4.0 (compatible; BadBot)¦";
const AGENT_KEYS: &str = "User-agent¦user-agent¦USER-AGENT¦Useragent¦User agent";
const RULE_KEYS: &str = "Allow¦allow¦Allow¦Disallow¦DISALLOW¦Disallow¦Dissallow¦disalow¦Disallaw";
const COLONS: &str = ": ¦: ¦:¦ : ¦:\t¦ ¦\t¦:\u{A0}";
const LINE_ENDS: &str = "\n¦\n¦\r\n¦\r¦ \n  ¦\n\n¦ # Disallow: /\n¦#\n¦\n# User-agent: *\n¦\nSitemap: /s.xml\n¦\nHost: a.example\n¦\n<br>\n";
const PATH: &str = "a¦a¦b¦A¦/¦/¦.¦-¦%61¦~¦%7e¦é¦%C3%a9¦%2F¦%2f¦,¦%2C¦=¦%20¦/index.html";

#[derive(Serialize)]
struct RobotsCase {
    text: String,
    agent: &'static str,
    urls: Vec<Url>,
}

fn pick(list: &'static str, random: &mut Rng) -> &'static str {
    random.choice(list.split('¦').collect::<Vec<_>>()).unwrap()
}

impl RobotsCase {
    fn generated(seed: u64) -> Self {
        let random = &mut Rng::with_seed(seed);
        // The rules and the URLs of one file share a few pieces, so that they often match.
        let pieces = [(); 3].map(|()| pick(PATH, random));
        let path = |more: &[&'static str], random: &mut Rng| -> String {
            (0..random.usize(..4)).map(|_| random.choice([&pieces, more].concat()).unwrap()).collect()
        };
        let (mut text, mut has_delay) = (String::new(), false);
        let mut line = |keys, value: &str, random: &mut Rng| {
            text.extend([pick(keys, random), pick(COLONS, random), value, pick(LINE_ENDS, random)])
        };
        for _ in 0..random.usize(1..4) {
            for _ in 0..random.usize(..3) {
                line(AGENT_KEYS, pick(NAMES, random), random);
            }
            for _ in 0..random.usize(..5) {
                let pattern = [pick("/¦/¦/¦/¦*¦", random), &path(&["*"], random), pick("¦¦¦$", random)].concat();
                line(RULE_KEYS, &pattern, random);
            }
            if random.u8(..4) == 0 && !std::mem::replace(&mut has_delay, true) {
                line("Crawl-delay¦crawl delay", pick("1¦2.5¦.5¦1e1¦0¦-1¦soon¦", random), random);
            }
        }
        let urls = (0..6).map(|_| format!("http://a.example/{}", path(&["?"], random)).parse().unwrap()).collect();
        Self { text, agent: pick(AGENTS, random), urls }
    }

    /// Returns whether each URL is allowed, and the delay.
    fn answer(&self) -> (Vec<bool>, f64) {
        let rules = Rules::parse(self.text.as_bytes(), self.agent.as_bytes());
        (self.urls.iter().map(|url| rules.allow(url)).collect(), rules.crawl_delay.as_secs_f64())
    }
}

fn oracles_answers(cases: &[RobotsCase]) -> Vec<(Vec<bool>, f64)> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(&serde_json::to_vec(cases).unwrap()).and_then(|()| input.rewind()).unwrap();
    let run = Command::new("python3").args(["-c", ORACLE]).env("PYTHONPATH", &*PACKAGES).stdin(input).output().unwrap();
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
    Some(serde_json::from_slice::<Vec<_>>(&run.stdout).unwrap()).filter(|all| all.len() == cases.len()).unwrap()
}

#[test]
fn a_file_allows_what_protego_says_it_does() {
    const BATCH: usize = 3000;
    for first in (0..u64::from(crate::seeded(BATCH as u32).cases)).step_by(BATCH) {
        let cases: Vec<_> = (first..).take(BATCH).map(RobotsCase::generated).collect();
        let answers = oracles_answers(&cases);
        assert!(answers.iter().filter(|(allowed, _)| allowed.contains(&false)).count() > BATCH / 10);
        for (case, expected) in cases.iter().zip(answers) {
            assert_eq!(case.answer(), expected, "{}", serde_json::json!(case));
        }
    }
}

#[test]
fn the_differences_from_protego_are_those_in_the_manual() {
    let differences = [
        // A name is a whole word, is not part of an address, and may have another version.
        ("User-agent: tea\nDisallow: /", "/a", true),
        ("User-agent: about\nDisallow: /", "/a", true),
        ("User-agent: teabot/2\nDisallow: /", "/a", false),
        // Any other name beats `Mozilla`.
        ("User-agent: mozilla\nAllow: /\nUser-agent: teabot\nDisallow: /", "/a", false),
        // An unknown line does not end a group.
        ("User-agent: teabot\nNoindex: /b\nUser-agent: other\nDisallow: /", "/a", false),
        // An escaped delimiter is not the delimiter, which counts as one character.
        ("User-agent: *\nDisallow: /*?", "/a%3F", true),
        ("User-agent: *\nDisallow: /*?\nAllow: /abc", "/abc?", true),
        // A final `$` only ends the pattern.
        ("User-agent: *\nDisallow: /a$", "/a$b", true),
    ];
    let agent = "Mozilla/5.0 (compatible; TeaBot/1.0; +https://t.example/about)";
    let cases = differences.map(|(text, path, _)| RobotsCase {
        text: text.into(),
        agent,
        urls: vec![format!("http://a.example{path}").parse().unwrap()],
    });
    for ((case, (theirs, _)), (.., ours)) in cases.iter().zip(oracles_answers(&cases)).zip(differences) {
        assert_eq!((case.answer().0, theirs), (vec![ours], vec![!ours]), "{}", case.text);
    }
}
