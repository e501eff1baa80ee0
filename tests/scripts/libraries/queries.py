"""These checks pass with parsel 1.12.1 too."""

import pickle
from unittest import TestCase

from cssselect import ExpressionError, SelectorSyntaxError
from parsel import Selector, css2xpath
from parsel.selector import CannotRemoveElementWithoutParent, CannotRemoveElementWithoutRoot

raises = TestCase().assertRaises


def check_a_list_of_results_is_a_list():
    def found():
        return Selector("<b>1</b><b>2</b>").css("b::text")

    assert isinstance(found(), list) and found() != [] and found().css("i") == []
    assert len([] + found()) == len(found() + []) == len([*found()]) == len(found().copy()) == 2
    assert [one.get() for one in reversed(found())] == ["2", "1"]
    assert found()[1:].getall() == ["2"] and found().pop().get() == "2"
    both = found()
    both.extend(found())
    assert both.re(r"\d") == ["1", "2", "1", "2"]
    raises(TypeError, pickle.dumps, found())


def check_computed_values_keep_their_types():
    page = Selector("<p a='1'>x</p>")
    assert [page.xpath(query)[0].root for query in ("count(//p)", "1=1", "string(//@a)")] == [1.0, True, "1"]
    assert page.xpath("count(//p[@a=$a])", a=1).get() == "1.0"


def check_errors_have_parsels_types():
    page = Selector("<p>x</p>")
    raises(ValueError, page.xpath, "//p[")
    raises(SelectorSyntaxError, page.css, "p[")
    raises(ExpressionError, page.css, "p::nothing")
    raises(TypeError, page.css, None)
    raises(TypeError, Selector, b"<p>")
    raises(CannotRemoveElementWithoutRoot, page.css("p::text").drop)
    raises(CannotRemoveElementWithoutParent, page.drop)


def check_what_was_selected_survives_a_drop():
    page = Selector("<p>a<b>x<i>y</i></b>c</p>")
    outer, texts, bold = page.css("p"), page.css("p::text"), page.css("b")[0]
    bold.drop()
    assert (outer.get(), texts.getall(), bold.get()) == ("<p>ac</p>", ["a", "c"], "<b>x<i>y</i></b>")
    bold.css("i").drop()
    assert bold.get() == "<b>x</b>"


def check_a_change_to_a_root_shows_in_queries():
    page = Selector("<p>a</p>")
    inner = page.css("p")[0]
    inner.root.append(inner.root.makeelement("i", {"k": "v"}))
    assert page.css("i::attr(k)").get() == "v" and inner.root is page.root[0][0]


def check_namespaces_are_bound_or_removed():
    feed = Selector("<r xmlns='d' xmlns:g='u'><g:p g:k='1'>2</g:p></r>", type="xml")
    feed.register_namespace("x", "u")
    assert feed.xpath(".").css("x|p").attrib == {"{u}k": "1"} and feed.xpath("//p") == []
    feed.remove_namespaces()
    assert feed.xpath("//p").get() == '<p k="1">2</p>'


def check_json_and_markup_hold_each_other():
    data = Selector('{"html": "<b>{\\"n\\": [1, 2]}</b>"}')
    assert data.type == "json" and data.jmespath("html").css("b").jmespath("n").getall() == [1, 2]
    raises(ValueError, data.css, "b")


def check_patterns_decode_references():
    assert Selector("<script>'&quot;&amp;'</script>").re_first("'(.*)'") == '"&amp;'
    assert css2xpath("a ::text") == "descendant-or-self::a/descendant-or-self::text()"
