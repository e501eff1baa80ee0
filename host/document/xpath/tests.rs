use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::document::{Page, Spent};

const HTML: &str = "<!doctype html><html lang=en-GB><ul id=a class='x y'><li n=1>one<li n=2>t<b>w</b>o<li n=3><!--c--></ul><ul id=b><li n=4.5>four</ul><P>end";
const XML: &str = r#"<feed xmlns="urn:atom" xmlns:m="urn:media"><?style a="1"?><entry xml:lang="de"><title>T</title><m:title m:at="1">M</m:title>
    <x:title xmlns:x="urn:media">X</x:title><dc:who>W</dc:who><Big/></entry></feed>"#;

fn run(page: &str, query: &str) -> Result<String, Error> {
    let (page, budget) = (Page::of(page), Budget::ample());
    let bindings = json!({"variables": {"n": 2, "word": "it's \"x\""}, "namespaces": {"media": "urn:media", "a": "urn:atom", "dc": "urn:dc"}});
    let tree = page.tree(&budget)?;
    Ok(
        match Queries::default().xpath(
            query,
            &serde_json::from_value(bindings).unwrap(),
            tree,
            Hit::DOCUMENT,
            &budget,
        )? {
            Found::Hits(hits) => {
                hits.into_iter().map(|hit| tree.value(hit, &budget).unwrap()).collect::<Vec<_>>().join("|")
            }
            Found::Value(_, text) => text,
        },
    )
}

#[track_caller]
fn check(page: &str, cases: &[(&str, &str)]) {
    cases.iter().for_each(|(query, expected)| assert_eq!(run(page, query).as_deref(), Ok(*expected), "{query}"));
}

#[test]
fn axes_and_positions() {
    check(
        HTML,
        &[
            ("//li[1]/@n", "1|4.5"),
            ("(//li)[1]/@n", "1"),
            ("//li[last()]/@n", "3|4.5"),
            ("//li[$n]/@n", "2"),
            ("//li[@n > 1][1]/@n", "2|4.5"),
            ("//li[not(position() = 1)]/@n", "2|3"),
            ("//li[3]/preceding-sibling::li[1]/@n", "2"),
            ("//b/ancestor::*[2]/@id", "a"),
            ("//b/following::text()", "o|four|end"),
            ("//b/preceding::text()", "one|t"),
            ("//li[2]/@n/following::text()[1]", "t"),
            ("//@n[. = 2]/../b", "<b>w</b>"),
            ("//comment()", "<!--c-->"),
            ("body/P/text() | //b/text()", "w|end"),
            ("count(/node())", "1.0"),
            ("count(//ul//*//text())", "5.0"),
            ("count(/ | /)", "1.0"),
            ("//ul[has-class('y', 'x')]/@*", "a|x y"),
            ("id('b none')/li/text()", "four"),
        ],
    );
}

#[test]
fn operators_and_conversions() {
    check(
        HTML,
        &[
            ("1 + 2 * 3 - -4 div 8 mod 3", "7.5"),
            ("2 > 1 = true() and not(0) or $none", "1"),
            ("//@n = 3 and //@n != 3", "1"),
            ("//none != 1", "0"),
            ("//ul[1]/li/@n = //ul[2]/li/@n", "0"),
            ("//ul[1]/li/@n < //ul[2]/li/@n", "1"),
            ("//none = false()", "1"),
            ("'1.0' = 1", "1"),
            ("'1.0' = '1'", "0"),
            ("string(0.1 + 0.2)", "0.3"),
            ("string(-0)", "0"),
            ("string(1000000 * 1000000)", "1000000000000"),
            ("0 div 0", "nan"),
            ("number(' -.5 ')", "-0.5"),
            ("string(number('inf'))", "NaN"),
            ("sum(//@n)", "10.5"),
            ("sum(//none)", "0.0"),
            ("count(//div | //*[mod])*2", "0.0"),
            ("string(round(-0.5))", "0"),
        ],
    );
}

#[test]
fn functions_on_strings() {
    check(
        HTML,
        &[
            ("substring('é2345', 0, 3)", "é2"),
            ("substring('12345', -1 div 0, 1 div 0)", ""),
            ("substring('12345', 2)", "2345"),
            ("substring-after('a', '')", "a"),
            ("translate('aabc', 'aab', 'XY')", "XXc"),
            ("normalize-space(' a \n b\u{A0} ')", "a b\u{A0}"),
            ("concat($word, //li[2])", "it's \"x\"two"),
            ("//li[re:test(., '^T.O$', 'i')]/@n", "2"),
            ("//b[lang('EN')]/text()", "w"),
            ("//li[string-length() = 4]/@n", "4.5"),
        ],
    );
}

#[test]
fn namespaces() {
    check(
        XML,
        &[
            ("//title/text()", "T"),
            ("//a:title/text()", "T"),
            ("//media:title/text()", "M|X"),
            ("//m:*/text()", "M"),
            ("//dc:who/text()", "W"),
            ("//@media:at", "1"),
            ("//big", ""),
            ("entry/Big", "<Big/>"),
            ("count(/*/@*)", "0.0"),
            ("//entry/namespace::m", "urn:media"),
            (
                "concat(name(//m:title), ' ', local-name(//m:title), ' ', namespace-uri(//m:title))",
                "m:title title urn:media",
            ),
            ("string(//processing-instruction('style'))", "a=\"1\""),
            ("//*[lang('de')][1]/@xml:lang", "de"),
        ],
    );
}

#[test]
fn a_mistake_is_pointed_at() {
    for (query, excerpt) in [
        ("//a[@b='c'", "'c'⚠`"),
        ("//a/", "/⚠`"),
        ("//a b", "a ⚠b"),
        ("//a[contain(., 'x')]", "did you mean contains, at the ⚠ in `//a[⚠contain"),
        ("count('a')", "count(⚠'a')"),
        ("//li[$m]", "[⚠$m]"),
        ("//a::text", "//⚠a::text"),
        ("not()", "⚠not()"),
        ("//a/string()", "/⚠string()"),
        ("", "`⚠`"),
    ] {
        let message = run(HTML, query).unwrap_err().to_string();
        assert!(message.contains(excerpt), "{message}");
    }
    assert!(run(HTML, &"(".repeat(10_000)).unwrap_err().to_string().contains("nested"));
    assert_eq!(run(HTML, &["1"; 20_000].join("+")).unwrap(), "20000.0");
}

#[test]
fn a_costly_query_runs_out_of_time() {
    let page = Page::of(&"<p>x".repeat(300));
    let (tree, late) = (page.tree(&Budget::ample()).unwrap(), Budget::new(std::time::Instant::now(), usize::MAX));
    let found =
        Queries::default().xpath("//*[//*[//*[//*[//none]]]]", &Bindings::default(), tree, Hit::DOCUMENT, &late);
    assert_eq!(found, Err(Spent::Time.into()));
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    #[test]
    fn any_query_is_answered_or_pointed_at(query in r#"(li|é|\*|@n|//|text\(\)|count\(|parent::|m:|\$n| or | div |1|[./|()\[\]'=<,-]){1,9}"#) {
        if let Err(error) = run(HTML, &query) {
            prop_assert!(error.to_string().replace('⚠', "").contains(&query));
        }
    }

    /// The standard says that these five axes split a document between them.
    #[test]
    fn the_axes_of_any_node_cover_the_document_once(page in "(<p>|<b>|</b>|</p>|<table><td>|x|<!---->){0,12}") {
        let sum = ["ancestor", "descendant", "following", "preceding", "self"].map(|axis| format!("count({axis}::node())")).join(" + ");
        prop_assert_eq!(run(&page, &format!("//node()[{sum} != count(//node()) + 1]")).unwrap(), "");
    }

    #[test]
    fn the_short_way_down_gives_what_the_long_way_does(page in "(<p>|<b>|</b>|x){0,12}", test in prop::sample::select(vec!["1", "b", "last()", "count(b)", "b[1]", "position() > 1", "(1)"])) {
        prop_assert_eq!(run(&page, &format!("//*[{test}]")), run(&page, &format!("/descendant-or-self::node()/*[{test}]")));
    }
}
