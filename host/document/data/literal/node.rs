//! Tests generated literals against Node.js, which serves as the oracle.

use std::io::{Seek, Write};
use std::process::Command;

use fastrand::Rng;
use serde_json::{Value, json};

use super::after;
use crate::document::Budget;
use crate::model::json::value_of;

/// A program that runs each script, and prints what it gave to `shop`. What JSON lacks is null, as in the manual.
const ORACLE: &str = r#"
const plain = (_, value) =>
  typeof value === "string" ? value.toWellFormed?.() ?? Buffer.from(value).toString()
  : typeof value === "bigint" ? Number(value) : value === undefined ? null : value;
const scripts = JSON.parse(require("fs").readFileSync(0, "utf8"));
const run = (script) => new Function("a", "b", "window", script + "\nreturn shop")(4, 2, {});
console.log(JSON.stringify(scripts.map(run), plain));
"#;

// The pieces that scripts are made of, separated by `¦`.
const GAPS: &str =
    "¦¦¦¦¦ ¦ ¦\n¦\r\n¦\t¦\u{A0}¦\u{FEFF}¦\u{2028}¦\u{B}¦/**/¦/* ]' shop = 1; */¦// }\" shop = 2\n¦//\r¦//`\u{2029}";
const NUMBERS: &str = "0¦7¦12.50¦.5¦5.¦5.e1¦1e3¦1E+3¦1.5e-7¦1e21¦0.0¦0e0¦0x1F¦0XaE¦0o17¦0b101¦010¦089¦09.5¦00¦1_000¦1_0.0_1¦\
    123456789012345678901234567890¦0.000001¦0.1234567890123456789";
const WORDS: &str =
    "true¦false¦null¦undefined¦NaN¦Infinity¦-Infinity¦void 0¦void(0)¦!0¦!1¦! 0¦!10¦![]¦!![]¦!{}¦!true¦12n¦0x10n";
const CHARACTERS: &str = r#"a¦ ¦é¦😀¦/¦//¦/*¦,¦}¦]¦$ ¦{¦shop = 3;¦<!--¦\n¦\t¦\b¦\f¦\v¦\r¦\\¦\'¦\"¦\`¦\/¦\a¦\é¦\x41¦\xe9¦\u00e9¦\u{1F600}¦\u{000000041}¦\ud83d¦\ude00¦\u{d83d}¦\0 "#;
/// The escapes that a template may not have.
const OLD_ESCAPES: &str = r"\1¦\101¦\477¦\08¦\8¦\377";
const BREAKS: &str = "\\\n¦\\\r\n¦\\\r¦\\\u{2028}¦\u{2028}";
const KEYS: &str = r#"a¦b¦$¦_x1¦é¦東京¦a‿b¦class¦null¦get¦\u0061b¦'a b'¦"é\n"¦''¦['k']¦[ `k` + "2" ]"#;
/// Pieces of code, each of which is kept as its text.
const CODE: &str = r#"a / b¦a++ / b¦(a) / b¦[a][0] / 2¦/^[^/]+$/¦/[,}\]]"/g¦/\/*/¦/'/.test("}")¦typeof /]/¦function () { return /[/}]/ }¦() => { /* } */ }¦(a, b) => a¦(1, 2)¦new Date(1, 2)¦1 + 2¦"a" + b¦'a' in {}¦a ? [1, 2] : { b }¦[1].concat(2)¦1..toFixed(1)¦-a¦!a¦String.raw`${`}`},`¦[] instanceof Array¦nullish => 0¦0xE+1¦JSON.parse(a)¦1 < 2¦a.in / b"#;
/// Code that comes before the assignment, and may look like it.
const DECOYS: &str = r#"¦var myshop = 1;¦var shops = [1];¦var s = "shop = 1;";¦var t = 'it\'s';¦var r = /["/]shop = 2/;¦var d = a / b, e = '/';¦var u = `${{ c: "`" }.c} shop = 3;`;¦var shop = shop || {};¦var shop = [];¦if (shop == 1) {}¦var f = shop => 1;¦var g = "http://a"; /* shop = 4 */"#;

/// A generator that writes a script twice: as it is read here, and with its code in strings for the oracle.
struct ScriptWriter {
    random: Rng,
    ours: String,
    oracles: String,
}

impl ScriptWriter {
    fn pick(&mut self, list: &'static str) -> &'static str {
        self.random.choice(list.split('¦').collect::<Vec<_>>()).unwrap()
    }

    fn write(&mut self, text: &str) {
        self.ours += text;
        self.oracles += text;
    }

    fn token(&mut self, list: &'static str) {
        let (token, gap) = (self.pick(list), self.pick(GAPS));
        self.write(token);
        self.write(gap);
    }

    fn string(&mut self) {
        let quote = self.pick("'¦\"¦`");
        self.write(quote);
        for _ in 0..self.random.usize(..4) {
            let piece = match (self.random.u8(..8), quote) {
                (0, "`") => self.pick("\n¦\r\n¦\r¦'¦\""),
                (0, _) => self.pick(OLD_ESCAPES),
                (1, _) => self.pick(BREAKS),
                _ => self.pick(CHARACTERS),
            };
            self.write(piece);
        }
        self.token(quote);
        if self.random.u8(..4) == 0 {
            self.token("+");
            self.string();
        }
    }

    fn list(&mut self, [open, close]: [&'static str; 2], entry: impl Fn(&mut Self)) {
        self.token(open);
        for left in (0..self.random.usize(..4)).rev() {
            entry(self);
            self.token(if left > 0 { "," } else { ",¦" });
        }
        self.token(close);
    }

    fn entry(&mut self, depth: usize) {
        if self.random.u8(..6) > 0 {
            return self.literal(depth + 1);
        }
        let code = self.pick(CODE);
        self.ours += code;
        self.oracles += &json!(code).to_string();
        self.write(" ");
        self.token("");
    }

    fn literal(&mut self, depth: usize) {
        match self.random.u8(..if depth < 3 { 12 } else { 7 }) {
            0 | 1 => {
                self.token("¦¦-¦+");
                self.token(NUMBERS);
            }
            2 => self.token(WORDS),
            3..=5 => self.string(),
            6 => {
                let json = json!({ self.pick(KEYS): [self.pick(CHARACTERS), self.random.i16(..)] });
                self.write(&format!("JSON.parse({})", json!(json.to_string())));
            }
            7 => {
                self.token("(");
                self.literal(depth + 1);
                self.token(")");
            }
            8 | 9 => self.list(["[", "]"], |writer| {
                writer.token("¦¦¦¦,");
                writer.entry(depth);
            }),
            _ => self.list(["{", "}"], |writer| {
                let keys = if writer.random.bool() { KEYS } else { NUMBERS };
                writer.token(keys);
                writer.token(":");
                writer.entry(depth);
            }),
        }
    }

    fn script(seed: u64) -> Self {
        let mut writer = Self { random: Rng::with_seed(seed), ours: String::new(), oracles: String::new() };
        (0..2).for_each(|_| writer.token(DECOYS));
        writer.token("var shop¦var shop = window['shop']");
        writer.token("=");
        // An empty value would rightly give way to a decoy's.
        writer.token("[0,");
        writer.entry(0);
        writer.token("];");
        writer
    }
}

/// Turns every number into a float. JavaScript has only floats, where all of a number's digits are kept here.
fn with_floats(value: Value) -> Value {
    match value {
        Value::Number(number) => json!(number.as_f64().map(|float| float + 0.0)),
        Value::Array(values) => values.into_iter().map(with_floats).collect(),
        Value::Object(object) => object.into_iter().map(|(key, value)| (key, with_floats(value))).collect(),
        Value::Null | Value::Bool(_) | Value::String(_) => value,
    }
}

#[test]
fn a_literal_has_the_value_that_node_gives_it() {
    const BATCH: usize = 5000;
    for first in (0..u64::from(crate::seeded(BATCH as u32).cases)).step_by(BATCH) {
        let scripts: Vec<_> = (first..).take(BATCH).map(ScriptWriter::script).collect();
        let mut input = tempfile::tempfile().unwrap();
        write!(input, "{}", &Value::from_iter(scripts.iter().map(|script| &*script.oracles)).to_string()).unwrap();
        input.rewind().unwrap();
        let run = Command::new("node").args(["-e", ORACLE]).stdin(input).output().expect("this test needs Node.js");
        assert!(run.status.success(), "{}", String::from_utf8_lossy(&run.stderr));
        let answers: Vec<Value> = serde_json::from_slice(&run.stdout).unwrap();
        assert_eq!(answers.len(), BATCH);
        for (script, expected) in scripts.iter().zip(answers) {
            let found = after(&script.ours, "shop", &Budget::ample())
                .map(|found| found.map(|json| with_floats(value_of(&json).unwrap())));
            assert_eq!(found, Ok(Some(with_floats(expected))), "{:?}", script.ours);
        }
    }
}
