"""Read a label config: which question is asked, and which data fields annotators see."""

import re
from dataclasses import dataclass
from xml.etree import ElementTree

from querypick.label_studio.errors import LabelStudioError

MAX_CONFIG_CHARACTERS = 5_000_000

_READABLE_TAGS = {"text", "hypertext", "table", "paragraphs", "markdown", "header"}
_VARIABLE = re.compile(r"\$(\w+(?:[.-]\w+)*)")


@dataclass(frozen=True)
class LabelConfig:
    control: str  # the name of the <Choices> tag
    classes: frozenset[str]  # as annotations store them
    shown_fields: tuple[str, ...]  # data fields that hold text or a table


def parse_config(xml: str, control: str | None = None) -> LabelConfig:
    """Read a single-choice config. `control` names the <Choices> tag where there are several."""
    root = _parse(xml)
    if _find(root, "repeater"):
        raise _unsupported("<Repeater> asks several questions of one task")
    choices = _choose_control(root, control)
    _check_single_choice(choices)
    # An annotation stores a choice's alias where it has one.
    classes = {option.get("alias") or option.get("value", "") for option in _find(choices, "choice")} - {""}
    if len(classes) < 2:
        raise _unsupported("its <Choices> needs at least two <Choice> values")
    return LabelConfig(choices.get("name", ""), frozenset(classes), _shown_fields(root))


def _unsupported(reason: str) -> LabelStudioError:
    return LabelStudioError(f"unsupported label config: {reason}")


def _parse(xml: str) -> ElementTree.Element:
    if len(xml) > MAX_CONFIG_CHARACTERS:
        raise _unsupported(f"it is longer than {MAX_CONFIG_CHARACTERS:,} characters")
    if "<!DOCTYPE" in xml:  # the only place where entities, which expand or name files, can be declared
        raise _unsupported("it has a DOCTYPE")
    try:
        return ElementTree.fromstring(xml.strip())
    except ElementTree.ParseError as error:
        raise _unsupported(f"it is not XML ({error})") from None


def _find(root: ElementTree.Element, tag: str) -> list[ElementTree.Element]:
    return [element for element in root.iter() if element.tag.lower() == tag]


def _setting(element: ElementTree.Element, name: str) -> str:
    """An attribute, read without regard to letter case as Label Studio's editor reads it."""
    return next((value.lower() for key, value in element.items() if key.lower() == name.lower()), "")


def _choose_control(root: ElementTree.Element, name: str | None) -> ElementTree.Element:
    controls = {element.get("name", ""): element for element in _find(root, "choices")}
    names = ", ".join(map(repr, controls))
    if not controls:
        raise _unsupported("it has no <Choices> tag, and only single-choice projects can be ranked")
    if name is None and len(controls) > 1:
        raise _unsupported(f"it has several <Choices> tags ({names}); name one with --control")
    if name is not None and name not in controls:
        raise LabelStudioError(f"the label config has no <Choices> named {name!r}, only {names}")
    return controls[name] if name is not None else next(iter(controls.values()))


def _check_single_choice(choices: ElementTree.Element) -> None:
    if _setting(choices, "choice") == "multiple":
        raise _unsupported('its <Choices> has choice="multiple", and a task must get one class')
    for flag in ("perRegion", "perItem", "allowNested"):
        if _setting(choices, flag) == "true":
            raise _unsupported(f'its <Choices> has {flag}="true", and a task must get one class')
    if _setting(choices, "value"):
        raise _unsupported("its <Choices> takes the options from each task, and the classes must be fixed")


def _shown_fields(root: ElementTree.Element) -> tuple[str, ...]:
    values = (
        element.get("value", "")
        for element in root.iter()
        if element.tag.lower() in _READABLE_TAGS and _setting(element, "valueType") != "url"
    )
    return tuple(dict.fromkeys(name for value in values for name in _VARIABLE.findall(value)))
