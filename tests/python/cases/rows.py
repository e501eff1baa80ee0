"""A loop's queries are answered many rows at a time, and each row gets what it would have got alone."""

from parsel import Selector
from support import raises, same

CELLS = ["<b>{0}</b>", "", "<b>{0}</b><b>é&amp;{0}</b>", "<b></b><i k='{0}'>i</i>", "<b k=''>\"{0}\\</b>"]
PAGE = "<ul>" + "".join(f"<li id={n}>{CELLS[n % 5].format(n)}</li>" for n in range(150)) + "</ul>"
XPATHS = ["b/text()", "b", "*/@k", "string(b)", "count(b)", "b = ''", "b | b/text()", "following-sibling::li[1]/@id"]


def alone(page, number):
    return page.xpath(f"//li[@id={number}]")[0]


def facts(found):
    return [found.get(), found.getall(), len(found), bool(found)]


def test_each_kind_of_answer_is_the_rows_own():
    page = Selector(PAGE)
    for number, row in enumerate(page.css("li")):
        for query in XPATHS:
            same(facts(row.xpath(query)), facts(alone(page, number).xpath(query)))
        for query in ["b::text", "i::attr(k)", "b", "li + li"]:
            same(facts(row.css(query)), facts(alone(page, number).css(query)))


def test_rows_may_be_asked_in_any_order():
    rows = Selector(PAGE).css("li")
    order = [*range(149, 100, -1), *range(0, 150, 13), 3, 3]
    same([rows[number].xpath("./@id").get() for number in order], [str(number) for number in order])


def test_texts_still_have_their_nodes():
    found = [row.xpath("./b[1]/text()") for row in Selector(PAGE).css("li")]
    same([found[145].re(r"\d"), [text.get() for text in found[147]], found[140][0].root], [[*"145"], ["147"], "140"])


def test_a_later_row_is_seen_as_it_has_been_changed():
    rows, seen = Selector(PAGE).css("li"), []
    for number, row in enumerate(rows[:11]):
        seen.append(row.css("li > b::text"))
        if number == 5:
            rows[10].css("b").drop()
            row.css("b").drop()
    same([[text.get() for text in seen[5]], seen[7].get(), seen[10].get()], [["5"], "7", None])


def test_a_prefix_means_what_it_is_bound_to_now():
    page = Selector("<r xmlns:a='A' xmlns:b='B'>" + "<e><a:v>a</a:v><b:v>b</b:v></e>" * 40 + "</r>", type="xml")
    bound, seen = {}, ""
    for number, row in enumerate(page.xpath("e")):
        bound["p"] = "AB"[number // 20]
        seen += row.xpath("p:v/text()", bound).get()
    same(seen, "a" * 20 + "b" * 20)
    rows = page.xpath("e")
    same([row.xpath("v/text()").get() for row in rows], [None] * 40)
    page.remove_namespaces()
    same([row.xpath("v/text()").get() for row in rows], ["a"] * 40)


def test_a_fault_comes_at_the_row_that_has_it():
    rows, query = Selector(PAGE).css("li"), "string(@id = 7 and $absent)"
    rows[0].xpath("@id")
    with raises(ValueError):
        rows[7].xpath(query)
    with raises(ValueError):
        rows[8].xpath("b[")
    same(rows[9].xpath("@id").get(), "9")
