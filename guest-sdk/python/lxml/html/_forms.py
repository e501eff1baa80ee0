"""This module has forms and their controls."""

from collections.abc import Iterator, MutableMapping, MutableSet
from typing import Any
from urllib.parse import urljoin

from ._element import HtmlElement


def _switch(element: Any, name: str, is_on: object) -> None:
    if is_on:
        element.set(name, "")
    else:
        element.attrib.pop(name, None)


def _flag(name: str) -> Any:
    return property(lambda self: name in self._attrib, lambda self, is_on: _switch(self, name, is_on))


def _value_of(choice: Any) -> Any:
    return choice.get("value", (choice.text or "").strip() if choice.tag == "option" else None)


def _choose(choices: list[Any], flag: str, values: Any) -> None:
    if unknown := set(values) - set(map(_value_of, choices)):
        raise ValueError(f"there is no choice with the value {unknown.pop()!r}")
    for choice in choices:
        _switch(choice, flag, _value_of(choice) in values)


class MultipleSelectOptions(MutableSet[str]):
    """This is a view of the values of those options or check boxes that are chosen."""

    def __init__(self, choices: list[Any], flag: str) -> None:
        self._choices, self._flag = choices, flag

    def __iter__(self) -> Iterator[str]:
        return (_value_of(choice) for choice in self._choices if self._flag in choice.attrib)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, value: object) -> bool:
        return value in [*iter(self)]

    def add(self, value: str) -> None:
        _choose(self._choices, self._flag, {*self, value})

    def discard(self, value: str) -> None:
        _choose(self._choices, self._flag, {*self} - {value})


class _Control(HtmlElement):
    name = property(lambda self: self.get("name"), lambda self, name: self.set("name", name))


class TextareaElement(_Control):
    value = property(lambda self: self.text or "", lambda self, text: setattr(self, "text", text))


class InputElement(_Control):
    type = property(lambda self: self.get("type", "text").lower(), lambda self, type: self.set("type", type))
    checkable = property(lambda self: self.type in ("checkbox", "radio"))
    checked = _flag("checked")

    @property
    def value(self) -> Any:
        if self.checkable:
            return self.get("value") or "on" if self.checked else None
        return self.get("value")

    @value.setter
    def value(self, value: Any) -> None:
        if self.checkable:
            self.checked = value
        if not self.checkable or value and isinstance(value, str):
            self.set("value", value)


class SelectElement(_Control):
    multiple = _flag("multiple")

    @property
    def value_options(self) -> list[str]:
        return [*map(_value_of, self.iter("option"))]

    @property
    def value(self) -> Any:
        options = [*self.iter("option")]
        chosen = MultipleSelectOptions(options, "selected")
        if self.multiple:
            return chosen
        enabled = (_value_of(option) for option in options if "disabled" not in option.attrib)
        return [*chosen][-1] if chosen else next(enabled, None)

    @value.setter
    def value(self, value: Any) -> None:
        _choose([*self.iter("option")], "selected", [] if value is None else [*value] if self.multiple else [value])


class LabelElement(HtmlElement):
    @property
    def for_element(self) -> Any:
        return self._top().get_element_by_id(self.get("for")) if self.get("for") else None


class _Group(list[Any]):
    value_options = property(lambda self: [*map(_value_of, self)])


class RadioGroup(_Group):
    @property
    def value(self) -> str | None:
        return next(iter(MultipleSelectOptions(self, "checked")), None)

    @value.setter
    def value(self, value: str | None) -> None:
        _choose(self, "checked", [] if value is None else [value])


class CheckboxGroup(_Group):
    @property
    def value(self) -> Any:
        return MultipleSelectOptions(self, "checked")

    @value.setter
    def value(self, values: Any) -> None:
        _choose(self, "checked", [*values])


class InputGetter:
    """This is a view of a form's controls, by name."""

    def __init__(self, form: Any) -> None:
        self.form = form

    def __iter__(self) -> Iterator[Any]:
        yield from self.form.xpath(".//input | .//select | .//textarea")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __contains__(self, name: object) -> bool:
        return name in self.keys()

    def __getitem__(self, name: str) -> Any:
        if not (named := [control for control in self if control.name == name]):
            raise KeyError(f"the form has no control named {name!r}")
        group = {"radio": RadioGroup, "checkbox": CheckboxGroup}.get(named[0].get("type"))
        return group(named) if group and len(named) > 1 else named[0]

    def keys(self) -> list[str]:
        return [*dict.fromkeys(control.name for control in self if control.name is not None)]

    def items(self) -> list[tuple[str, Any]]:
        return [(name, self[name]) for name in self.keys()]


class FieldsDict(MutableMapping[str, Any]):
    """This is a view of the values of a form's controls."""

    def __init__(self, inputs: InputGetter) -> None:
        self.inputs = inputs

    def __getitem__(self, name: str) -> Any:
        return self.inputs[name].value

    def __setitem__(self, name: str, value: Any) -> None:
        self.inputs[name].value = value

    def __delitem__(self, name: str) -> None:
        raise KeyError("a field cannot be removed; remove its element")

    def __iter__(self) -> Iterator[str]:
        return iter(self.inputs.keys())

    def __len__(self) -> int:
        return len(self.inputs)


class FormElement(HtmlElement):
    inputs = property(InputGetter)
    method = property(
        lambda self: self.get("method", "GET").upper(), lambda self, name: self.set("method", name.upper())
    )

    @property
    def fields(self) -> Any:
        return FieldsDict(self.inputs)

    @fields.setter
    def fields(self, values: Any) -> None:
        self.fields.update(dict.fromkeys(self.fields) | dict(values))

    @property
    def action(self) -> Any:
        action = self.get("action")
        return urljoin(self.base_url, action) if action is not None and self.base_url else action

    @action.setter
    def action(self, url: str) -> None:
        self.set("action", url)

    def form_values(self) -> list[tuple[str, Any]]:
        """Returns the names and values that submitting the form would send."""
        pairs = []
        for control in self.inputs:
            is_sent = control.name and "disabled" not in control.attrib
            if is_sent and getattr(control, "type", None) not in ("submit", "image", "reset", "file"):
                values = control.value if getattr(control, "multiple", False) else [control.value]
                pairs += [(control.name, value) for value in values if value is not None]
        return pairs
