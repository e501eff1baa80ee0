//! Tests literals whose values are known, and any text at all.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::model::json::value_of;

fn read(script: &str, marker: &str) -> Result<Option<String>, Error> {
    after(script, marker, &Budget::ample()).map(|found| found.map(|json| value_of(&json).unwrap().to_string()))
}

#[test]
fn what_people_and_minifiers_write_becomes_json() {
    let script = r#"var data = { /* c */ a: 'it\'s \x41\u{1F600}\ud83d\ude00', "b": [1,,.5,-0x10,1_000n,5.,1e-3,0,007,12345678901234567890123,], // c
        $c: undefined, 7: !0, e: void 0, f: "a" + `b`, g: JSON.parse('{"h":"\\"q\\""}'), };"#;
    let expected = r#"{"a":"it's A😀😀","b":[1,null,0.5,-16,1000,5,1e-3,0,7,12345678901234567890123],"$c":null,"7":true,"e":null,"f":"ab","g":{"h":"\"q\""}}"#;
    assert_eq!(read(script, "data").unwrap().unwrap(), expected);
}

#[test]
fn code_is_kept_as_text() {
    let found =
        read(r#"x = {a: new Date(1, 2), b: function() { return "}" }, c: /[,}]"/g, d: 1 + 2, e, f() { }, g: 3}"#, "x")
            .unwrap()
            .unwrap();
    let expected = json!({"a": "new Date(1, 2)", "b": "function() { return \"}\" }", "c": "/[,}]\"/g", "d": "1 + 2", "e": "e", "f": "f() { }", "g": 3});
    assert_eq!(found, expected.to_string());
}

#[test]
fn the_marker_finds_its_own_literal() {
    let script = r#"mydata = [0]; data2 = [0]; if (data == null) data = data || {}; data = []; window["data"] = [1]; init({"id": 5}); push('a', [2])"#;
    let found =
        ["data", "init", "id", "push('a',", "", "none"].map(|marker| read(script, marker).unwrap().unwrap_or_default());
    assert_eq!(found, ["[1]", r#"{"id":5}"#, "5", "[2]", "[0]", ""]);
}

#[test]
fn a_broken_literal_is_an_error_that_shows_the_position() {
    assert!(read(r#"x = {"a": "12" pizza"}"#, "x").unwrap_err().to_string().contains("at `pizza"));
    assert!(read(&format!("x = {}", "[".repeat(100_000)), "x").unwrap_err().to_string().contains("nesting"));
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        (-1e9..1e9).prop_map(Value::from),
        any::<String>().prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 16, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((".{0,3}", inner), 0..4).prop_map(|pairs| pairs.into_iter().collect())
        ]
    })
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn json_reads_as_itself(value in any_json()) {
        prop_assert_eq!(LiteralReader::new(&format!("{value:#}"), LiteralDialect::Script, &Budget::ample()).value(0), Ok(value));
    }

    #[test]
    fn any_text_gives_an_error_or_json(text in r#"(\\u|JSON\.parse\(|0x|/\*|é|a|1|e|[\[\]{}()'"`\\/:,.+!-]){0,12}"#) {
        if let Ok(Some(json)) = read(&format!("x = {text}"), "x") {
            prop_assert!(serde_json::from_str::<Value>(&json).is_ok());
        }
    }
}

#[test]
fn a_marker_in_a_comment_never_counts_and_one_in_a_string_counts_last() {
    let found = |script: &str| read(script, "shop").unwrap().unwrap_or_default();
    assert_eq!(found("// shop = 1\n/* shop = 2 */ a = 'shop = 3;'; b = /['/]shop = 4;/; c = `${`'`}`; shop = 5"), "5");
    assert_eq!(found("// shop = 1"), "");
    assert_eq!(found("document.write('<script>shop = [3]</script>')"), "[3]");
    assert_eq!(found("It's at http://a.example/*, shop = [6]"), "[6]");
}

#[test]
fn the_start_of_a_sum_is_not_its_value() {
    for script in ["x = 5 * 60", "x = 'a' + b", "x = 1 ? 2 : 3", "x = 'a,b'.split(',')"] {
        assert_eq!(read(script, "x"), Ok(None), "{script}");
    }
}

#[test]
fn an_empty_marker_passes_over_what_only_looks_like_a_literal() {
    for script in [
        "/* <![CDATA[ */ a = {b: [7]} /* ]]> */",
        "<![CDATA[ {b: [7]} ]]>",
        "(function () { window['a'] = {b: [7]} })()",
        "a = '[x'; c = JSON.parse('{\\\"b\\\": [7]}')",
        ")]}'\n{\"b\": [7]}",
        "a('{\"b\": [7]}')",
    ] {
        assert_eq!(read(script, "").unwrap().unwrap(), r#"{"b":[7]}"#, "{script}");
    }
}

#[test]
fn keys_and_patterns_are_read_as_javascript_reads_them() {
    let found = read(r"x = {0.50: /^[^/]+$/, 0x10: 010, ['a']: '\101', [b + 1]: 1, \u0063: 2, get d() {}, ...e}", "x");
    let expected =
        json!({"0.5": "/^[^/]+$/", "16": 8, "a": "A", "[b + 1]": 1, "c": 2, "get": "get d() {}", "...e": "...e"});
    assert_eq!(found.unwrap().unwrap(), expected.to_string());
}

#[test]
fn json_that_is_served_as_a_web_page_is_searched_whole() {
    assert_eq!(in_page(&Page::of(r#"{"shop": [7]}"#), "shop", &Budget::ample()), Ok(Some("[7]".into())));
}
