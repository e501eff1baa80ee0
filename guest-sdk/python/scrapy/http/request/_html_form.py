"""This module reads a page's form as Scrapy does, which is not quite as a browser does: disabled fields are sent."""

from collections.abc import Mapping
from typing import Any

from parsel import Selector, SelectorList

Fields = list[tuple[Any, Any]]

_CONTROLS = "input, select, textarea"
_BUTTONS = ("submit", "image")


def find(response: Any, name: str | None, id: str | None, number: int, xpath: str | None, css: str | None) -> Selector:
    """Returns the form with the name, or else the id, or else the query, or else the number."""
    forms: list[Selector] = response.xpath("//form")
    if not forms:
        raise ValueError(f"No <form> element found in {response}")
    for attribute, wanted in (("name", name), ("id", id)):
        for form in forms if wanted is not None else ():
            if form.attrib.get(attribute) == wanted:
                return form
    if css is not None or xpath is not None:
        found: SelectorList[Selector] = response.xpath(xpath) if css is None else response.css(css)
        forms = found[:1].xpath("ancestor-or-self::form[1]")
        if not forms:
            raise ValueError(f"No <form> element found with {css or xpath}")
        return forms[0]
    if not -len(forms) <= number < len(forms):
        raise IndexError(f"Form number {number} not found in {response}")
    return forms[number]


def pairs(formdata: Any) -> Fields:
    try:
        return [
            (name, value) for name, value in (formdata.items() if isinstance(formdata, Mapping) else formdata or ())
        ]
    except (TypeError, ValueError):
        raise ValueError("formdata should be a dict or iterable of tuples") from None


def _chosen(select: Selector) -> list[str]:
    options = select.css("option[selected]")
    if "multiple" not in select.attrib:
        options = options[-1:] or select.css("option")[:1]
    return [option.attrib.get("value", option.xpath("node()[1][self::text()]").get("").strip()) for option in options]


def _values(control: Selector, attributes: Mapping[str, str]) -> list[str]:
    if control.name == "select":
        return _chosen(control)
    if control.name == "textarea":
        return control.xpath("string()").getall()
    kind = attributes.get("type", "").lower()
    if kind in ("checkbox", "radio"):
        return [attributes.get("value") or "on"] if "checked" in attributes else []
    return [] if kind in (*_BUTTONS, "reset") else [attributes.get("value", "")]


def fields(form: Selector) -> Fields:
    """Returns what the form sends, apart from its button."""
    controls = ((control, control.attrib) for control in form.css(_CONTROLS))
    return [
        (known["name"], value) for control, known in controls if known.get("name") for value in _values(control, known)
    ]


def _submits(button: Selector) -> bool:
    if button.name == "button":
        return button.attrib.get("type", "submit").lower() == "submit"
    return button.attrib.get("type", "").lower() in _BUTTONS


def _matching(form: Selector, clickdata: Mapping[str, Any]) -> Selector:
    if (number := clickdata.get("nr")) is not None:
        found = list(form.css(_CONTROLS))[number:][:1]
    else:
        wanted = {name: str(value) for name, value in clickdata.items()}.items()
        found = [element for element in form.xpath(".//*[@*]") if wanted <= element.attrib.items()]
    if not found:
        raise ValueError(f"No clickable element matching clickdata: {clickdata!r}")
    if len(found) > 1:
        raise ValueError(f"Multiple elements found ({found!r}) matching the criteria in clickdata: {clickdata!r}")
    return found[0]


def clicked(form: Selector, clickdata: Mapping[str, Any] | None) -> Fields:
    """Returns the field of the button that is pressed, if there is one and it has a name."""
    if (button := next(filter(_submits, form.css("input, button")), None)) is None:
        return []
    attributes = (button if clickdata is None else _matching(form, clickdata)).attrib
    return [(attributes["name"], attributes.get("value", ""))] if "name" in attributes else []
