use crate::document::{Article, Budget, ContentScope, Extractor, Page};

const PROSE: &str = "The leaves are picked in spring, and dried over a low fire for three days before they are rolled. \
    Those of the second picking are darker, and keep for a year or more in a closed tin.";

fn main_content(content: &str) -> Article {
    let page = format!(
        "<!doctype html><title>Tea</title><nav><a href=/>Home</a> <a href=/shop>Shop</a></nav>\
        <main><h1>Tea</h1><p>{PROSE}</p>{content}<p>That is all that there is to say about the making of tea.</p></main>\
        <footer>All rights reserved</footer>"
    );
    Extractor::new(Budget::ample()).article(&Page::of(&page), &ContentScope::Main).unwrap()
}

#[test]
fn a_collapsed_panel_is_content() {
    let answer = "Pour the water a minute after it has boiled, and leave the lid on the pot. Three minutes are enough \
        for the first cup, and the same leaves will give two more.";
    let text = main_content(&format!("<h2>How is it brewed?</h2><div role=region hidden><p>{answer}</p></div>")).text;
    assert!(text.contains(answer) && !text.contains("Shop") && !text.contains("reserved"), "{text}");
}

#[test]
fn a_hidden_notice_paragraph_or_span_is_not() {
    let hidden = format!(
        "<div hidden><p>A secret is saved.</p><img src=secret.png></div><p style='display: none'>A secret. {PROSE}</p>\
        <p>It is sold loose.<span hidden>A secret. {PROSE}</span></p><div hidden><pre>secret</pre></div>"
    );
    let markdown = main_content(&hidden).markdown;
    assert!(markdown.contains("sold loose") && !markdown.contains("secret"), "{markdown}");
}

#[test]
fn adjacent_spans_are_set_apart_only_where_a_word_starts() {
    let spans = "<p>We sell <span>green tea</span><span>Sencha</span><span>12</span> and <b>o</b><span>olong</span>, \
        as <code><span>a</span><span>B</span></code> says, in H<sub>2</sub><span>O</span>.</p>";
    let Article { markdown, text, .. } = main_content(spans);
    assert!(text.contains("green tea Sencha 12 and oolong, as aB says, in H2O."), "{text}");
    assert!(markdown.contains("green tea Sencha 12 and **o**olong"), "{markdown}");
}

#[test]
fn a_plain_short_page_keeps_its_short_lines() {
    let page = format!(
        "<div id=menu><a href=/>Home</a> <a href=/b>About</a></div><div class=cookie-notice>We use cookies.</div>\
        <div><h1>Tea</h1><p>{PROSE}</p><div>Price: 12</div><ul><li>red<li>blue</ul><h2>Sizes</h2><p>Tin</p></div>\
        <div class=footer>Copyright 2020 The Shop</div>"
    );
    let text = Extractor::new(Budget::ample()).article(&Page::of(&page), &ContentScope::Main).unwrap().text;
    assert_eq!(text, format!("Tea\n{PROSE}\nPrice: 12\nred\nblue\nSizes\nTin"));
}

#[test]
fn code_in_a_sidebar_of_the_main_part_stays() {
    let markdown = main_content("<aside class=sidebar><pre>boil()</pre></aside>").markdown;
    assert!(markdown.contains("```\nboil()\n```"), "{markdown}");
}
