"""Users' templates: compiling them, trying them and filling them in."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, NamedTuple

import jinja2
from jinja2 import meta, nodes

from coopsim.configs.files.sandbox import (
    ALLOWANCE,
    FILTERS,
    MAX_CHARACTERS,
    SANDBOX,
    STRICTNESS,
    Allowance,
    Metering,
    Strictness,
    choices,
)
from coopsim.configs.files.sandbox import format_number as format_number
from coopsim.errors import InputError, one_line

MAX_LOOP_DEPTH = 2
_REFUSED: tuple[type[nodes.Node], ...] = (
    *(nodes.Macro, nodes.CallBlock, nodes.Block, nodes.Assign, nodes.AssignBlock, nodes.With),
    *(nodes.Import, nodes.FromImport, nodes.Include, nodes.Extends),
)
# A short template of these alone cannot do much work, and is filled in faster unmetered.
_SHORT = 5000
_PLAIN = (
    *(nodes.Output, nodes.TemplateData, nodes.Name, nodes.Const, nodes.If),
    *(nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not),
)


class _Compiled(NamedTuple):
    template: jinja2.Template
    placeholders: frozenset[str]
    unknown_filters: list[str]  # Jinja lets them pass inside an `if`
    whole_numbers: frozenset[int]


def _loop_depth(node: nodes.Node) -> int:
    deepest = max((_loop_depth(child) for child in node.iter_child_nodes()), default=0)
    return deepest + isinstance(node, nodes.For)


def _unknown_filter(name: str) -> str:
    return f"unknown filter {one_line(name, 40)}" + choices(name, FILTERS)


def _explained(message: str) -> str:
    found = re.match(r"No filter named '(\w+)'", message)
    return _unknown_filter(found[1]) if found else one_line(message, 400)


@lru_cache(maxsize=512)
def _compile(source: str) -> _Compiled:
    try:
        tree = SANDBOX.parse(source)
        if any(map(tree.find, _REFUSED)) or _loop_depth(tree) > MAX_LOOP_DEPTH:
            raise InputError(
                f"templates allow no set, macro or import, and at most {MAX_LOOP_DEPTH} nested "
                "loops"
            )
        unknown = sorted({each.name for each in tree.find_all(nodes.Filter)}.difference(FILTERS))
        numbers = {each.value for each in tree.find_all(nodes.Const) if type(each.value) is int}
        plain = len(source) < _SHORT and all(
            isinstance(n, _PLAIN) for n in tree.find_all(nodes.Node)
        )
        tree = tree if plain else Metering().visit(tree)
        tree.set_environment(SANDBOX)
        names = frozenset(meta.find_undeclared_variables(tree))
        template = SANDBOX.from_string(tree)
        template.globals = {}  # in place of an empty ChainMap, which is slow to copy
        return _Compiled(template, names, unknown, frozenset(numbers))
    except jinja2.TemplateSyntaxError as error:
        problem = _explained(error.message or "")
        raise InputError(f"line {error.lineno} of the template: {problem}") from None
    except (RecursionError, SyntaxError, MemoryError):  # the last two from Python's own parser
        raise InputError("the template is nested too deeply") from None
    except InputError:
        raise
    except ValueError as error:  # a number of thousands of digits
        raise InputError(f"the template cannot be read: {one_line(error)}") from None


def placeholders(source: str) -> frozenset[str]:
    return _compile(source).placeholders


def whole_numbers(source: str) -> frozenset[int]:
    """Those in its expressions, at which its conditions may turn."""
    return _compile(source).whole_numbers


@contextmanager
def _with_strictness(strictness: Strictness) -> Iterator[None]:
    before = STRICTNESS.set(strictness)
    try:
        yield
    finally:
        STRICTNESS.reset(before)


@contextmanager
def rehearsal(key: str, situation: str) -> Iterator[None]:
    """Fill in templates as strictly as a new run asks, and blame the key for what goes wrong."""
    try:
        with _with_strictness(Strictness.REHEARSING):
            yield
    except InputError as error:
        raise InputError(f"{key}: {situation}, {error}") from None


def render(source: str, values: Mapping[str, Any]) -> str:
    pieces, size = [], 0
    compiled = _compile(source)
    if compiled.unknown_filters and STRICTNESS.get() == Strictness.REHEARSING:
        raise InputError(f"the template has an {_unknown_filter(compiled.unknown_filters[0])}")
    ALLOWANCE.set(Allowance())
    try:
        for piece in compiled.template.generate(values):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_CHARACTERS:
                raise ValueError(f"it is over {MAX_CHARACTERS:,} characters long")
    except (
        *(jinja2.TemplateError, ArithmeticError, TypeError, ValueError),
        *(LookupError, AttributeError, RecursionError),
    ) as error:
        raise InputError(f"the template cannot be filled in: {_explained(str(error))}") from None
    return "".join(pieces)


def compile_template(source: str, known: Collection[str]) -> Callable[..., str]:
    """A function from keyword arguments to text. Refuses placeholders that are not known."""
    if unknown := sorted(placeholders(source).difference(known)):
        others = choices(unknown[0], sorted(known)) if known else "; this template takes none"
        raise InputError(f"unknown placeholder {unknown[0]}{others}")
    return lambda **values: render(source, values)


def try_template(source: str, sample: Mapping[str, Any]) -> str:
    """The schema's check, which stored runs must pass too. New runs are also rehearsed."""
    with _with_strictness(Strictness.OPENING):
        return compile_template(source, sample)(**sample)
