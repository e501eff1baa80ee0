use crate::document::{Budget, ContentScope, Extractor, Page};

pub fn markdown(html: &str) -> String {
    Extractor::new(Budget::ample()).article(&Page::of(html), &ContentScope::Whole).unwrap().markdown
}

#[test]
fn structure_survives() {
    let page = "<h2>Sizes<a href=#s>¶</a></h2><ol start=3><li>a<ul><li><em>b</em></ul><li><a href=c>c</a></ol>\
        <blockquote><pre><code class=language-py>x\n\n y</code></pre></blockquote>";
    let expected = "## Sizes\n\n3. a\n   - *b*\n4. [c](http://a.example/dir/c)\n\n> ```py\n> x\n>\n>  y\n> ```\n";
    assert_eq!(markdown(page), expected);
}

#[test]
fn a_definition_continues_the_item_of_its_term() {
    let page = "<dl><dt>a<dt>b<dd><p>one<dl><div><dt>c<dd>two</div></dl><dd>three<dt>d</dl><dl><dd>alone</dl>";
    assert_eq!(markdown(page), "- a\n\n- b\n\n  one\n\n  - c\n\n    two\n\n  three\n\n- d\n\nalone\n");
}

#[test]
fn adjacent_lists_stay_apart() {
    let page = "<ul><li>a</ul><ul></ul><div><ul><li>b</ul></div><ul><li>c</ul><ol><li>d</ol><ol><li>e</ol>";
    assert_eq!(markdown(page), "- a\n\n+ b\n\n- c\n\n1. d\n\n1) e\n");
}

#[test]
fn what_stands_between_items_is_not_joined_to_them() {
    let page = "<ol><li>a</li><ul><li>b</ul><li>c</li><p>d</p><li>e</ol>";
    assert_eq!(markdown(page), "1. a\n   - b\n2. c\n\nd\n\n3. e\n");
}

#[test]
fn a_code_block_has_its_samples_and_no_button() {
    let page = "<pre><code class=language-js>a</code><code class=language-js>b</code><button>copy</button></pre>";
    assert_eq!(markdown(page), "```js\na\nb\n```\n");
}

#[test]
fn spans_are_filled_in() {
    let page = "<table><tr><th colspan=2>a<tr><td rowspan=2>b<td>c|d<tr><td>e</table>";
    assert_eq!(markdown(page), "| a | a |\n| --- | --- |\n| b | c\\|d |\n| b | e |\n");
}

#[test]
fn only_markup_is_escaped() {
    assert_eq!(markdown("1. a_b [1] *c* 2 * 3 &lt;i> [d](e)"), "1\\. a_b [1] \\*c\\* 2 * 3 \\<i> [d]\\(e)\n");
}

#[test]
fn a_superscript_or_a_subscript_does_not_join_its_word() {
    let page = "10<sup>2</sup> <b>H<sub>2</sub>O</b> a<sup><a href=n>[1]</a></sup> <sup>b</sup>";
    assert_eq!(markdown(page), "10<sup>2</sup> **H<sub>2</sub>O** a[\\[1\\]](http://a.example/dir/n) b\n");
}

#[test]
fn a_hidden_body_is_written_and_a_hidden_caption_is_not() {
    let page =
        "<body style='display: none'><table><caption hidden>no</caption><tr><th>a<th>b<tr><td colspan=99>c</table>";
    assert_eq!(markdown(page), "| a | b |\n| --- | --- |\n| c | c |\n");
}

#[test]
fn code_is_a_block_in_a_highlighters_table_and_in_a_listing_of_lines() {
    let table = "<table><tr><th colspan=2>a.py<tr><td class=linenos><pre>1\n2</pre><td><pre>if a:\n  b</pre></table>";
    assert_eq!(markdown(table), "a.py\n\n```\nif a:\n  b\n```\n");
    let listing =
        "<div class=fragment><div class=line>if a:</div>\n<div class=line>  *b</div><div class=ttc>tip</div></div>";
    assert_eq!(markdown(listing), "```\nif a:\n  *b\n```\n");
}
