use crate::document::{Budget, ContentScope, Extractor, Page};

fn markdown(html: &str) -> String {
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
fn spans_are_filled_in() {
    let page = "<table><tr><th colspan=2>a<tr><td rowspan=2>b<td>c|d<tr><td>e</table>";
    assert_eq!(markdown(page), "| a | a |\n| --- | --- |\n| b | c\\|d |\n| b | e |\n");
}

#[test]
fn only_markup_is_escaped() {
    assert_eq!(markdown("1. a_b [1] *c* 2 * 3 &lt;i> [d](e)"), "1\\. a_b [1] \\*c\\* 2 * 3 \\<i> [d]\\(e)\n");
}
