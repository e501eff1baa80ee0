use proptest::prelude::*;

use super::*;
use crate::document::html;

const PAGE: &str = r#"<html lang=en-GB><title>A &amp; B</title>
<div id=one class="box  wide">lead<p>first <b>bold</b> tail</p><div class=box>inner<a href="/x?a=1&amp;b=2" HREF=second>go</a></div>end</div>
<ul><li>1<li class=on>2<li>3</ul><svg viewBox="0 0 1 1"><linearGradient xlink:href="g"/></svg><my-tag a="x,y::text">own</my-tag>
<fieldset disabled><input name=i checked></fieldset><script>if (a < b) "&amp;"</script>"#;

fn within(scope: &str, query: &str) -> Vec<String> {
    let budget = Budget::ample();
    let tree = html::parse(PAGE, &budget).unwrap();
    let select = |query, scope| {
        Css::compile(query, HtmlTree::Browser).unwrap().select(&tree, scope, &Bindings::default(), &budget).unwrap()
    };
    let scope = if scope.is_empty() { Hit::DOCUMENT } else { select(scope, Hit::DOCUMENT)[0] };
    select(query, scope).into_iter().map(|hit| tree.value(hit, &budget).unwrap().into_owned()).collect()
}

fn all(query: &str) -> Vec<String> {
    within("", query)
}

#[test]
fn text_is_the_elements_own_unless_a_space_comes_before_it() {
    assert_eq!(all("p::text"), ["first ", " tail"]);
    assert_eq!(all("p ::text"), ["first ", "bold", " tail"]);
    assert_eq!(all("p *::text"), all("p ::text"));
    assert_eq!(all("p > ::text"), ["bold"]);
    assert_eq!(all("title::text, script::text"), ["A & B", "if (a < b) \"&amp;\""]);
}

#[test]
fn results_are_in_document_order_and_come_once() {
    assert_eq!(all(".box::text"), ["lead", "inner", "end"]);
    assert_eq!(all(".box ::text").len(), 7);
    assert_eq!(all("li.on::text, b::text, li:nth-child(n+2)::text"), ["bold", "2", "3"]);
}

#[test]
fn attributes_are_decoded_and_the_first_of_a_name_counts() {
    assert_eq!(all("A::attr(href)"), ["/x?a=1&b=2"]);
    assert_eq!(all("#one ::attr('class')"), ["box  wide", "box"]);
    assert_eq!(all("lineargradient::attr(xlink:href), svg[viewbox]::attr(viewBox)"), ["0 0 1 1", "g"]);
    assert_eq!(all("my-tag[a='x,y::text']::text"), ["own"]);
}

#[test]
fn an_element_is_given_as_markup() {
    assert_eq!(all(".box .box"), [r#"<div class="box">inner<a href="/x?a=1&amp;b=2">go</a></div>"#]);
    assert_eq!(all("input, script"), [r#"<input name="i" checked="">"#, r#"<script>if (a < b) "&amp;"</script>"#]);
}

#[test]
fn a_scoped_query_sees_its_scope_but_nothing_above() {
    assert_eq!(within("p", "p b::text"), ["bold"]);
    assert!(within("p", "div b").is_empty());
    assert_eq!(within("#one", ":scope > div::text"), ["inner"]);
    assert_eq!(within("li.on", "::text"), ["2"]);
}

#[test]
fn pseudo_classes() {
    assert_eq!(all("p:contains('first bold') b::text"), ["bold"]);
    assert_eq!(all("div:has(> a):lang(en)::text"), ["inner"]);
    assert_eq!(all("input:checked:disabled::attr(name)"), ["i"]);
}

#[test]
fn a_bad_query_points_at_the_position() {
    let message = |query: &str| Css::compile(query, HtmlTree::Browser).unwrap_err().to_string();
    assert!(message("a, p::txt").ends_with("at the ⚠ in `a, p⚠::txt`"));
    assert!(message("a::text b").contains("`a::text ⚠b`"));
    assert!(message("a[n=1]").contains("needs quotes"));
    assert!(message(&"a+".repeat(5000)).contains("longer than"));
    for query in ["", "a,", "a >", "a:nope", ":is(a, :nope)", &":not(".repeat(300)] {
        assert!(Css::compile(query, HtmlTree::Browser).is_err(), "{query}");
    }
}

#[test]
fn a_costly_query_runs_out_of_time() {
    let tree = html::parse(&"<i>x".repeat(500), &Budget::ample()).unwrap();
    let budget = Budget::new(std::time::Instant::now(), usize::MAX);
    assert_eq!(
        Css::compile("i:contains(y)", HtmlTree::Browser).unwrap().select(
            &tree,
            Hit::DOCUMENT,
            &Bindings::default(),
            &budget
        ),
        Err(Spent::Time)
    );
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_query_is_refused_or_answered_in_order(query in r#"(div|p|li|é|\*|\.box|#one|::text|::attr\(|:not\(|:has\(|:is\(|\[class|[ ,>+~)\]"\\:]){1,8}"#) {
        let budget = Budget::ample();
        match Css::compile(&query, HtmlTree::Browser) {
            Ok(css) => prop_assert!(css.select(&html::parse(PAGE, &budget).unwrap(), Hit::DOCUMENT, &Bindings::default(), &budget).unwrap().is_sorted_by(|a, b| a < b)),
            Err(error) => prop_assert!(error.to_string().replace('⚠', "").contains(&query)),
        }
    }
}
