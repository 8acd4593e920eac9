"""Read a label config: which question is asked, and which data fields annotators see."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal
from xml.etree import ElementTree

from querypick.label_studio.errors import LabelStudioError
from querypick.label_studio.kinds import Choice, Kind, Number, Rating, Regions, Tags, finite

MAX_CONFIG_CHARACTERS = 5_000_000

_READABLE_TAGS = {"text", "hypertext", "table", "paragraphs", "markdown", "header"}
# A path into a task's data. One that cannot be read to its end is no match: its start would name too much.
_VARIABLE = re.compile(r"\$(\w++(?:\.\w+|\[\w+\])*+)(?!\.?[\[{])")
_HIDDEN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden")
_LONGEST_DESCRIPTION = 1_000


@dataclass(frozen=True)
class LabelConfig:
    kind: Kind
    shown_fields: tuple[str, ...]  # data fields that hold text or a table
    shown_keys: Mapping[str, tuple[str, ...]]  # for a list of paragraphs, the keys of each that are shown
    descriptions: Mapping[str, str]  # what annotators see of a class, where that is more than its name
    image_fields: tuple[str, ...]  # data fields that link to an image that is shown


def parse_config(xml: str, control: str | None = None) -> LabelConfig:
    """`control` names the tag of the question where there are several."""
    root = _parse(xml)
    if _find(root, "repeater"):
        raise _unsupported("<Repeater> asks several questions of one task")
    question = _choose_control(root, control)
    if flag := _part_flag(question):
        raise _unsupported(f'its <{question.tag}> has {flag}="true", and the label must be of the whole task')
    target = _attribute(question, "toName").split(",")[0]
    kind = _KINDS[question.tag.lower()](question, question.get("name", ""), target)
    visible = [(name, tag) for tag in _visible_tags(root) for name in _VARIABLE.findall(tag.get("value", ""))]
    shown = [(name, tag) for name, tag in visible if _is_readable(tag)]
    images = tuple(dict.fromkeys(name for name, tag in visible if tag.tag.lower() == "image"))
    fields = tuple(dict.fromkeys(name for name, _ in shown))
    keys = {
        name: (_attribute(tag, "nameKey") or "author", _attribute(tag, "textKey") or "text")
        for name, tag in shown
        if tag.tag.lower() == "paragraphs"
    }
    descriptions = {
        name: f"{option.get('value', '')} {option.get('hint', '')}"[:_LONGEST_DESCRIPTION]
        for name, option in _options(question).items()
        if option.get("alias") or option.get("hint")
    }
    return LabelConfig(kind, fields, keys, descriptions, images)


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


def _attribute(element: ElementTree.Element, name: str) -> str:
    """Label Studio's editor finds an attribute without regard to letter case."""
    return next((value for key, value in element.items() if key.lower() == name.lower()), "")


def _setting(element: ElementTree.Element, name: str) -> str:
    return _attribute(element, name).lower()


def _choose_control(root: ElementTree.Element, name: str | None) -> ElementTree.Element:
    controls = {element.get("name", ""): element for element in root.iter() if element.tag.lower() in _KINDS}
    if not controls:
        raise _unsupported("it has no <Choices>, <Number>, <Rating>, <Labels> or <RectangleLabels> tag")
    if name is not None:
        if name not in controls:
            names = ", ".join(map(repr, controls))
            raise LabelStudioError(f"the label config has no question named {name!r}, only {names}")
        return controls[name]
    whole = [name for name, element in controls.items() if not _part_flag(element)] or list(controls)
    # Beside <Choices>, a rating or a span is mostly a remark on the choice.
    chosen = [name for name in whole if controls[name].tag.lower() == "choices"] or whole
    if len(chosen) > 1:
        names = ", ".join(map(repr, chosen))
        raise _unsupported(f"it has several questions ({names}); name one with --control")
    return controls[chosen[0]]


def _part_flag(question: ElementTree.Element) -> str | None:
    return next((flag for flag in ("perRegion", "perItem") if _setting(question, flag) == "true"), None)


def _options(question: ElementTree.Element) -> dict[str, ElementTree.Element]:
    """An annotation stores a choice's alias where it has one."""
    options = _find(question, "choice")
    return {name: option for option in options if (name := option.get("alias") or option.get("value"))}


def _choices(tag: ElementTree.Element, name: str, target: str) -> Kind:
    if _setting(tag, "allowNested") == "true":
        raise _unsupported('its <Choices> has allowNested="true", and the classes must be a flat list')
    if _setting(tag, "value"):
        raise _unsupported("its <Choices> takes the options from each task, and the classes must be fixed")
    classes = frozenset(_options(tag))
    if classes and _setting(tag, "choice") == "multiple":
        return Tags(name, target, classes)
    if len(classes) < 2:
        raise _unsupported("its <Choices> needs at least two <Choice> values")
    return Choice(name, target, classes)


def _number(tag: ElementTree.Element, name: str, target: str) -> Kind:
    step = _amount(tag, "step")
    return Number(name, target, _amount(tag, "min"), _amount(tag, "max"), step and abs(step))


def _amount(tag: ElementTree.Element, name: str) -> Decimal | None:
    """None for what the editor does not enforce either, such as step="any"."""
    number = finite(_attribute(tag, name))
    return None if number is None else Decimal(repr(number))


_KINDS: dict[str, Callable[[ElementTree.Element, str, str], Kind]] = {
    "choices": _choices,
    "number": _number,
    "rating": lambda tag, name, target: Rating(name, target, most=_amount(tag, "maxRating") or Decimal(5)),
    "labels": lambda _, name, target: Regions(name, target),
    "rectanglelabels": lambda _, name, target: Regions(name, target),
}


def _is_readable(element: ElementTree.Element) -> bool:
    """Whether the tag puts a task's data on the screen as text."""
    return element.tag.lower() in _READABLE_TAGS and _setting(element, "valueType") != "url"


def _visible_tags(root: ElementTree.Element) -> Iterator[ElementTree.Element]:
    stack = [root]
    while stack:
        element = stack.pop()
        if _HIDDEN.search(_setting(element, "style")):
            continue
        yield element
        stack.extend(reversed(element))
