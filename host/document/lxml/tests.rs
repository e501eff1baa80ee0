//! Tests lxml's tree and the queries on it. Each expected value is what parsel 1.12 gives.

use proptest::prelude::*;

use crate::document::html::MAX_DEPTH;
use crate::document::{Budget, Error, Extractor, Found, Hit, MarkupLanguage, NodeRef, Page, Rule, Tree};
use crate::model::HtmlTree;

fn parsed(text: &str, language: MarkupLanguage) -> Tree {
    language.parse(text, HtmlTree::Lxml, &Budget::ample()).unwrap()
}

/// Runs queries that are separated by ` >> `, each on the results of the last. One that starts with `css ` is CSS.
fn answer(tree: &Tree, queries: &str) -> Result<String, Error> {
    let (mut extractor, root) = (Extractor::new(Budget::ample()), NodeRef::root_of(tree));
    extractor.set_namespaces([("a".into(), "urn:atom".into()), ("shop".into(), "urn:g".into())].into());
    let mut scopes = vec![Hit::DOCUMENT];
    for query in queries.split(" >> ") {
        for scope in std::mem::take(&mut scopes) {
            let found = match query.strip_prefix("css ") {
                Some(css) => Found::Hits(extractor.css(root.at(scope), css)?),
                None => extractor.xpath(root.at(scope), query, None)?,
            };
            match found {
                Found::Hits(hits) => scopes.extend(hits),
                Found::Value(_, text) => return Ok(text),
            }
        }
    }
    Ok(scopes.into_iter().map(|hit| extractor.value(root.at(hit)).unwrap()).collect::<Vec<_>>().join("|"))
}

#[track_caller]
fn check(text: &str, language: MarkupLanguage, cases: &[(&str, &str)]) {
    let tree = parsed(text, language);
    for (queries, expected) in cases {
        assert_eq!(answer(&tree, queries).as_deref(), Ok(*expected), "{queries} on {text}");
    }
}

#[track_caller]
fn check_documents(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, expected)| check(text, MarkupLanguage::Html, &[("/node()", expected)]));
}

#[track_caller]
fn check_bodies(cases: &[(&str, &str)]) {
    cases.iter().for_each(|(text, body)| check_documents(&[(text, &format!("<html><body>{body}</body></html>"))]));
}

#[test]
fn nothing_is_implied_in_a_table_or_moved_out_of_it() {
    check_bodies(&[
        ("<table><tr><td>a<td>b<tr><th>c", "<table><tr><td>a</td><td>b</td></tr><tr><th>c</th></tr></table>"),
        ("<table>x<form><tr><td>a</table>", "<table>x<form><tr><td>a</td></tr></form></table>"),
        ("<tr><td>a", "<tr><td>a</td></tr>"),
    ]);
}

#[test]
fn a_start_tag_closes_only_the_innermost_elements() {
    check_bodies(&[
        ("<p><b>a<p>b", "<p><b>a</b></p><p>b</p>"),
        ("<p><span>a<div>b", "<p><span>a<div>b</div></span></p>"),
        ("<p>a<section>b", "<p>a<section>b</section></p>"),
        ("<h1>a<p>b", "<h1>a</h1><p>b</p>"),
        ("<dl><dt>a<dd>b<dd>c", "<dl><dt>a</dt><dd>b<dd>c</dd></dd></dl>"),
    ]);
}

#[test]
fn an_end_tag_does_not_reach_past_an_element_of_higher_rank() {
    check_bodies(&[
        ("<b><i>a</b>b</i>c", "<b><i>a</i></b>bc"),
        ("<span><div>a</span>b</div>c", "<span><div>ab</div>c</span>"),
        ("<div><td>a</div>b", "<div><td>ab</td></div>"),
        ("<p>a</p></p>b</br>c", "<p>a</p>bc"),
    ]);
}

#[test]
fn elements_are_those_of_html_4_and_any_may_close_itself() {
    check_bodies(&[
        ("<div/>a<script/>b<br>c<wbr>d", "<div></div>a<script></script>b<br>c<wbr>d</wbr>"),
        ("<svg viewBox=1><![CDATA[a]]><?b?>", "<svg viewbox=\"1\"><!--[CDATA[a]]--><!--?b?--></svg>"),
        ("<pre>\na</pre><textarea><b>&amp;</textarea>", "<pre>\na</pre><textarea>&lt;b&gt;&amp;</textarea>"),
    ]);
    check(
        &format!("<{0} {0}>", "n".repeat(150)),
        MarkupLanguage::Html,
        &[("string-length(concat(name(body/*), name(//@*)))", "200.0")],
    );
}

#[test]
fn the_outer_elements_are_implied_once_and_what_follows_them_stays_outside() {
    check_documents(&[
        (
            "<!doctype html><!--a--><title>t</title> b",
            "<!--a-->|<html><head><title>t</title> </head><body>b</body></html>",
        ),
        ("<head><nav>a</nav><img>", "<html><head><nav>a</nav></head><body><img></body></html>"),
        ("<body>a</body>b<p>c", "<html><body>a</body>b<p>c</p></html>"),
        ("<p>a</html> <!--b--><p>c", "<html><body><p>a</p></body></html>|<!--b-->|<html><p>c</p></html>"),
        ("<body a=1><body b=2>x</body>y", "<html><body a=\"1\">xy</body></html>"),
        ("<frameset><frame>", "<html><frameset><frame></frameset></html>"),
    ]);
}

#[test]
fn a_text_is_trimmed_and_loses_its_nuls_and_always_has_a_root() {
    check_bodies(&[("\u{A0}\n<\0p>a\0\r\nb \x1F", "<p>a\nb</p>"), ("\u{FEFF} a", "a")]);
    check_documents(&[("", "<html></html>"), (" \0", "<html></html>"), ("<!--a-->", "<html></html>")]);
    check("a", MarkupLanguage::Xml, &[(".", "<html/>")]);
}

#[test]
fn elements_past_the_cap_on_depth_become_siblings() {
    let deepest = format!("{}.0", MAX_DEPTH - 1);
    let cases = [("count(//div)", "3000.0"), ("count(//div[text()]/ancestor::*)", &deepest)];
    check(&format!("{}x", "<div>".repeat(3000)), MarkupLanguage::Html, &cases);
}

#[test]
fn html_is_written_as_lxml_writes_it() {
    check_bodies(&[
        ("<input checked=no a b=''>", "<input checked a b=\"\">"),
        ("<p a='\"' b='\"&#39;' c='<&nbsp;&'>", "<p a='\"' b=\"&quot;'\" c=\"&lt;\u{A0}&amp;\"></p>"),
        ("<a href=' /é b?c&d' title='é b'>", "<a href=\"/%C3%A9%20b?c&amp;d\" title=\"é b\"></a>"),
        ("<p a='&{<}<!--&-->&{<'>", "<p a=\"&{<}<!--&-->&amp;{&lt;\"></p>"),
        ("<li></li><script>a<b</script><xmp>a<b</xmp>", "<li><script>a<b</script><xmp>a&lt;b</xmp>"),
    ]);
    check("<input CHECKED selected='' required>", MarkupLanguage::Html, &[("//@*", "checked||")]);
}

const PAGE: &str = "<div id=1a><h2>h</h2><p class=line title=''>a</p><p class=line title=t>b<o:p onClick=c>d</o:p></p>\
    <input type=TEXT checked></div></html><p>after";

#[test]
fn css_starts_in_its_scope_and_goes_where_cssselect_leads() {
    check(
        PAGE,
        MarkupLanguage::Html,
        &[
            ("css p::text", "a|b"),
            ("css :scope > body > div::attr(id)", "1a"),
            ("css h2 >> css * + .line::text", "a"),
            ("css h2 >> css :scope ~ p ::text", "a|b|d"),
            ("//p[@title = ''] >> css h2 + p", ""),
            ("css h2 >> css div h2", ""),
            ("css h2 >> css h2:not(div *)", ""),
        ],
    );
}

#[test]
fn css_is_spelled_and_compared_as_in_cssselect() {
    check(
        PAGE,
        MarkupLanguage::Html,
        &[
            ("css #1a > H2::text", "h"),
            ("css [type=text], :checked", ""),
            ("css [TYPE=text i]::attr(type)", "TEXT"),
            ("css [title!='']::text", "b"),
            ("css :matches(h2, o\\:p)::text", "h|d"),
            ("css ::attr(onClick)", ""),
            ("css [title='t|#1'], [title|=t]::text", "b"),
        ],
    );
    let fields = "<fieldset disabled><legend><input id=a></legend><input id=b><fieldset id=c>";
    check(fields, MarkupLanguage::Html, &[("css :enabled::attr(id)", "a|c")]);
}

#[test]
fn xpath_is_as_strict_as_lxml() {
    check(
        PAGE,
        MarkupLanguage::Html,
        &[
            ("//p/text()", "a|b|after"),
            ("name()", "html"),
            ("/ | .. | //H2 | //@onClick", ""),
            ("local-name(//p/*)", "o:p"),
            ("//h2/text() >> ..", ""),
            ("//h2/text() >> .", "h"),
        ],
    );
    let error = answer(&parsed(PAGE, MarkupLanguage::Html), "//o:p").unwrap_err();
    assert!(error.to_string().contains("*[name()='o:p']"), "{error}");
}

#[test]
fn numbers_are_written_as_libxml2_and_python_write_them() {
    check(
        "",
        MarkupLanguage::Html,
        &[
            ("string(1 div 3)", "0.333333333333333"),
            ("string(2147483646)", "2147483646"),
            ("string(12345678901.5)", "1.23456789015e+10"),
            ("string(0.00000123)", "1.23e-06"),
            ("string(0 div 0)", "NaN"),
            ("number(' 5.81 ')", "5.8100000000000005"),
            ("'5.81' = 5.81", "1"),
            ("1e16", "1e+16"),
            ("1e-5", "1e-05"),
        ],
    );
}

#[test]
fn exslt_has_its_sets_and_patterns() {
    check(
        "<i>a</i><i>b\n</i><b>a</b><i>c</i>",
        MarkupLanguage::Html,
        &[
            ("set:distinct(body/*)/text()", "a|b\n|c"),
            ("set:intersection(body/*, //b)", "<b>a</b>"),
            ("set:has-same-node(//i, //b)", "0"),
            ("set:leading(body/*, //b)/text()", "a|b\n"),
            ("set:trailing(body/*, //b)/text()", "c"),
            ("set:leading(//i, //b)", ""),
            ("count(//i[re:test(., '^B$', 'i')])", "1.0"),
            ("string(re:match('ab ac', 'a(.)', 'g'))", "b"),
            ("re:replace('abcb', '(B)', 'i', '\\1\\1$1')", "abb$1cb"),
            ("re:replace('abcb', '(?P<x>b)', 'g', '[\\g<x>]')", "a[b]c[b]"),
        ],
    );
}

const FEED: &str = "<feed id='1' xmlns='urn:atom' xmlns:g='urn:g'><entry><g:price g:unit='&#10;'>5</g:price>\
    <note xmlns=''><b/></note><u:v/></entry></feed>";

#[test]
fn a_name_without_a_prefix_is_in_no_namespace() {
    check(
        FEED,
        MarkupLanguage::Xml,
        &[
            ("//entry | //@unit", ""),
            ("count(//a:entry/note/b | //shop:price/@shop:unit)", "2.0"),
            ("css entry, price, [unit]", ""),
            ("css a|entry > shop|*[*|unit]::text", "5"),
            ("css g\\:price::text", "5"),
            ("local-name(a:entry/*[3])", "u:v"),
        ],
    );
    assert!(answer(&parsed(FEED, MarkupLanguage::Xml), "//g:price").is_err());
}

#[test]
fn an_element_is_written_with_the_namespaces_that_it_inherits() {
    check(
        FEED,
        MarkupLanguage::Xml,
        &[
            ("//shop:price", "<g:price xmlns:g=\"urn:g\" xmlns=\"urn:atom\" g:unit=\"&#10;\">5</g:price>"),
            ("//b", "<b xmlns=\"\" xmlns:g=\"urn:g\"/>"),
        ],
    );
}

fn page(content_type: &str, body: &str) -> Page {
    let mut response = Page::of(body).response;
    response.headers.insert(http::header::CONTENT_TYPE, content_type.parse().unwrap());
    Page::new(response, usize::MAX).with_html_tree(HtmlTree::Lxml)
}

#[test]
fn the_label_decides_between_html_and_xml_but_not_for_a_sitemap() {
    let is_xml = |content_type, body| page(content_type, body).tree(&Budget::ample()).unwrap().xml;
    assert!(is_xml("text/xml", "<html>") && is_xml("text/plain", "<?xml version='1.0'?><a/>") && is_xml("", "<rss>"));
    assert!(!is_xml("text/html", "<?xml version='1.0'?><rss>") && !is_xml("application/xhtml+xml", "<html>"));
    let sitemap = page("text/html", "<urlset><url><loc>http://a.example/</loc></url></urlset>");
    assert_eq!(Extractor::new(Budget::ample()).sitemap(&sitemap).unwrap().len(), 1);
}

#[test]
fn rules_and_forms_read_the_same_tree() {
    let text = "<table><form action=/go><tr><td><a href=a></a><input name=q value=1></table></html><a href=after>";
    let (page, extractor) = (page("text/html", text), Extractor::new(Budget::ample()));
    for rule in [Rule::default(), Rule { within_css: vec!["form > tr".into()], ..Rule::default() }] {
        let links = extractor.links(&page, &rule).unwrap();
        assert_eq!(links.iter().map(|(_, url)| url.path()).collect::<Vec<_>>(), ["/dir/a"]);
    }
    let root = extractor.root(&page).unwrap();
    let input = root.at(extractor.css(root, "table > form input").unwrap()[0]);
    let submission = extractor.submit_form(&page, input, Vec::new(), &Default::default()).unwrap();
    assert_eq!(submission.url.as_str(), "http://a.example/go?q=1");
}

proptest! {
    #![proptest_config(crate::seeded(1000))]

    /// No node is ever moved or copied, so the text and the elements are the page's, in the page's order.
    #[test]
    fn broken_markup_keeps_its_text_and_its_elements_in_order(
        pieces in prop::collection::vec("</?(html|head|body|p|div|table|tr|td|li|a|b|form|meta|br|frameset|x)/?>|[1-9]|<!--c-->| |\0", 0..40)
    ) {
        let tree = parsed(&pieces.concat(), MarkupLanguage::Html);
        let digits: String = pieces.concat().chars().filter(char::is_ascii_digit).collect();
        prop_assert_eq!(answer(&tree, "translate(/, ' ', '')").unwrap(), digits);

        let is_inner = |name: &&str| !["", "html", "head", "body"].contains(name);
        let written = pieces.iter().filter(|piece| !piece.starts_with("</") && !piece.starts_with("<!"));
        let written = written.filter_map(|piece| Some(piece.strip_prefix('<')?.trim_end_matches(['/', '>'])));
        prop_assert!(tree.subtree(0).map(|id| tree.name(id)).filter(is_inner).eq(written.filter(is_inner)));
        prop_assert_eq!(tree.name(tree.top), "html");
        prop_assert_eq!(answer(&tree, "//text()[following-sibling::node()[1][self::text()]] | /text()").unwrap(), "");
    }
}
