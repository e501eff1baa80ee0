"""These checks pass with lxml 6.2.1 too."""

import copy
import io
import random
from unittest import TestCase

from lxml import etree, html

raises = TestCase().assertRaises
FEED = b'<r xmlns:g="u">a<b x="1">t<c/>u</b>v<!--k--><g:d g:y="2"/>w</r>'


def check_elements_are_read():
    root = etree.fromstring(FEED)
    assert (root.text, root[0].tail, root[1].tag, root[2].prefix) == ("a", "v", etree.Comment, "g")
    assert root.find("g:d", {"g": "u"}).attrib == {"{u}y": "2"} and root[0][0].getparent() is root[0]
    assert [*root.itertext()] == ["a", "t", "u", "v", "w"]
    assert [(text.getparent().tag, text.is_tail) for text in root.xpath("b/text()")] == [("b", False), ("c", True)]
    assert etree.tostring(root[2]) == b'<g:d xmlns:g="u" g:y="2"/>w'
    assert [element.tag for _, element in etree.iterparse(io.BytesIO(FEED))] == ["c", "b", "{u}d", "r"]


def check_broken_input_is_an_error():
    for text in ("", "<a>", "<a/>x", "<g:a/>", "<a>&nbsp;</a>"):
        raises(etree.XMLSyntaxError, etree.fromstring, text)
    assert etree.fromstring("<a><b>", etree.XMLParser(recover=True))[0].tag == "b"
    raises(etree.ParserError, html.fromstring, " ")
    raises(etree.XPathEvalError, etree.XML(FEED).xpath, "//q:a")


def check_a_changed_tree_answers_as_its_markup_does():
    for seed in range(40):
        chance, root = random.Random(seed), etree.fromstring(FEED)
        for _ in range(6):
            target, other = chance.choice(root.xpath("//*")), chance.choice(root.xpath("//*"))
            etree.SubElement(target, chance.choice(["n", "{u}n", "{z}n"]), k='"<\n').tail = "&"
            if other is not root and other is not target and other not in target.iterancestors():
                target.insert(0, other)
        again = etree.fromstring(etree.tostring(root))
        assert [node.tag for node in root.iter()] == [node.tag for node in again.iter()]
        assert root.xpath("//@k") == again.xpath("//@k") and root.xpath("string()") == again.xpath("string()")
        assert [*copy.deepcopy(root).itertext()] == [*again.itertext()]


def check_fragments_and_links():
    assert html.tostring(html.fromstring("x <b>y</b> ")) == b"<span>x <b>y</b> </span>"
    page = html.fromstring("<p>a<a href='x' style='b:url(\"y\")'>b</a><script async>c</script>d</p>")
    page.make_links_absolute("http://h/")
    assert sorted(link[2] for link in page.iterlinks()) == ["http://h/x", "http://h/y"]
    page.cssselect("a")[0].drop_tag()
    assert html.tostring(page) == b"<p>ab<script async>c</script>d</p>"
    page[0].drop_tree()
    assert page.text_content() == "abd"


def check_forms():
    controls = "<input name=a value=1><input type=checkbox name=b><select name=c><option>x<option>y</select>"
    form = html.fromstring(f"<form action=go>{controls}</form>", base_url="http://h/").forms[0]
    assert (form.action, form.form_values()) == ("http://h/go", [("a", "1"), ("c", "x")])
    form.fields.update(b=True, c="y")
    assert form.form_values() == [("a", "1"), ("b", "on"), ("c", "y")]


def check_a_target_is_told_of_everything():
    class Target(list):
        def start(self, tag, attributes):
            self.append((tag, dict(attributes)))

        def data(self, text):
            self.append(text)

        def doctype(self, *parts):
            self.append(parts)

        def close(self):
            return [*self]

    told = etree.HTML("<!DOCTYPE html><html><p hidden>x</html>\n", etree.HTMLParser(target=Target()))
    assert told == [("html", None, None), ("html", {}), ("body", {}), ("p", {"hidden": ""}), "x", "\n"]
