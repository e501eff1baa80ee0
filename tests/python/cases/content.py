"""Selectors give Markdown, rows and prices, whichever page they are from and however it was changed."""

from scrapy.exceptions import NotSupported
from scrapy.http import HtmlResponse
from support import raises, same


def page(url, body):
    return HtmlResponse(url, body=body, encoding="utf-8")


def test_links_are_resolved_against_each_selectors_own_page():
    first = page("http://a.example/x/", "<p><a href=1>one</a>")
    second = page("http://b.example/", "<base href=/y/><p><a href=2>two</a>")
    found = first.css("p") + second.css("p")
    same(found.markdown(), "[one](http://a.example/x/1)\n\n[two](http://b.example/y/2)\n")


def test_what_is_dropped_is_not_written():
    response = page("http://a.example/", "<div><h2>a</h2><p>b <i>c</i> d</p></div>")
    response.css("i").drop()
    same(response.css("div").markdown(), "## a\n\nb d\n")


def test_an_element_that_lxml_has_changed_is_still_html():
    response = page("http://a.example/", "<table><tr><th>a<th>b<tr><td><a href=c>c</a><script>d</script><td>1</table>")
    response.css("td")[1].root.text = "2"
    same(response.css("table").rows(), [{"a": "c", "b": "2"}])
    same(response.css("table").markdown(), "| a | b |\n| --- | --- |\n| [c](http://a.example/c) | 2 |\n")


def test_texts_attributes_and_values_are_read_too():
    response = page("http://a.example/", "<p data-price='$1,250'># 1.250 kg</p>")
    same(response.css("p::attr(data-price)").price(), {"amount": 1250, "currency": "$"})
    same(response.css("p::text").number("."), 1.25)
    same(response.xpath("string(//p)").markdown(), "\\# 1.250 kg\n")


def test_mistakes_are_named():
    response = page("http://a.example/", "<p>1</p>")
    with raises(ValueError):
        response.css("p").number("dot")
    with raises(NotSupported):
        response.article()
