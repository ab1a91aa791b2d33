"""The Jinja environment of users' templates: it turns values into text, with bounded work."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum
from types import SimpleNamespace
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import missing
from jinja2.visitor import NodeTransformer

from coopsim.configs.block import suggest

MAX_CHARACTERS = 2_000_000
# Work is counted in characters handled, and evaluating anything counts as `_STEP` of them.
MAX_WORK, _STEP = 60_000_000, 20
_MAX_DECIMALS, _MAX_BITS = 1000, 15_000
_LIST_FILTERS = (
    *("items", "join", "list", "map", "max", "min", "reject", "rejectattr", "select"),
    *("selectattr", "sort", "sum", "title", "unique"),
)
_OTHER_FILTERS = (
    *("abs", "capitalize", "default", "first", "float", "format", "indent", "int", "last"),
    *("length", "lower", "replace", "reverse", "round", "string", "tojson", "trim", "upper"),
)
FILTERS = tuple(sorted((*_LIST_FILTERS, *_OTHER_FILTERS)))
_TEXT_METHODS = ("lower", "lstrip", "rstrip", "strip", "upper")
_METHODS = {*_TEXT_METHODS, "items", "keys", "values", "cycle"}
_LOOP_FIELDS = ("index", "index0", "revindex", "first", "last", "length", "previtem", "nextitem")


class Strictness(IntEnum):
    OPENING = 0  # a stored run's template is only tried, and whatever it prints will do
    RUNNING = 1  # no address in memory is printed
    REHEARSING = 2  # nor is anything let pass that a stored run may still rely on


STRICTNESS = ContextVar("strictness", default=Strictness.RUNNING)


@dataclass
class Allowance:
    left: int = MAX_WORK


ALLOWANCE: ContextVar[Allowance] = ContextVar("allowance")


def format_number(value: float) -> str:
    """10 rather than 10.0, and 0.3 rather than 0.30000000000000004."""
    return f"{value + 0.0:.12g}"


def choices(word: str, known: Iterable[str]) -> str:
    """The end of a message that names all that exist, and the nearest if one is near."""
    names = list(known)
    hint = suggest(word, names)
    return hint if "?" not in hint else f"{hint} Choose from {', '.join(names)}"


def _spend(work: int) -> None:
    allowance = ALLOWANCE.get()
    allowance.left -= work
    if allowance.left < 0:
        raise ValueError("it takes too much work; shorten its loops, lists and filters")


def _fields(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    return value if isinstance(value, Mapping) else None


def _weigh(value: Any) -> int:
    """Pay for a value and all that it holds, before it is printed or copied. Returns the price."""
    size = _STEP + (len(value) if isinstance(value, str) else 0)
    _spend(size)
    if isinstance(value, list | tuple):
        return size + sum(map(_weigh, value))
    if isinstance(value, SimpleNamespace | Mapping):
        return size + sum(map(_weigh, (_fields(value) or {}).items()))
    return size


class _NotText:
    """What Python would print as an address in memory."""

    _advice: str

    def __repr__(self) -> str:
        if STRICTNESS.get() > Strictness.OPENING:
            raise ValueError(self._advice)
        return ""


class _Method(_NotText):
    def __init__(self, method: Callable[..., Any], name: str) -> None:
        self._method, self._name = method, name
        self._advice = f".{name} is a function, not text" + (
            f"; write .{name}()" if name in _METHODS else ", and templates may not call it"
        )

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if self._name not in _METHODS:
            raise ValueError(f".{self._name}() is not allowed" + choices("", sorted(_METHODS)))
        if self._name.endswith("strip"):
            _foresee_trim(self._method.__self__, *arguments)  # type: ignore[attr-defined]
        return self._method(*arguments, **keywords)


class _Series(_NotText):
    """The items that a filter such as `map` hands on, one at a time."""

    def __init__(self, items: Iterator[Any], name: str, work: int) -> None:
        self._items, self._name, self._work = items, name, work
        self._advice = f"|{name} gives a series, not text; follow it with |join(', ') or |list"

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        item = next(self._items)
        _spend(self._work)
        if self._name == "map":
            _weigh(item)
        return item

    def __len__(self) -> int:
        raise TypeError(f"write |list between |{self._name} and |length")

    def __bool__(self) -> bool:
        if STRICTNESS.get() == Strictness.REHEARSING:
            raise ValueError(f"|{self._name} counts as true even when empty; follow it with |list")
        return True


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        holder, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint or holder is missing:
            return super()._undefined_message
        if not isinstance(name, str):
            return f"there is no item [{name}]; check first with an `if`, or use a `for` loop"
        known = _LOOP_FIELDS if isinstance(holder, LoopContext) else _fields(holder)
        if known is not None:
            return f"unknown field {name}" + choices(name, known)
        if isinstance(holder, list | tuple):
            return f"a list has no field {name}; go through it with a `for` loop"
        return f"{'text' if isinstance(holder, str) else 'a number'} has no field {name}"

    def __repr__(self) -> str:
        if STRICTNESS.get() == Strictness.REHEARSING:
            self._fail_with_undefined_error()
        return "Undefined"


# Filters whose result or work can dwarf their arguments pay before they start.
def _foresee_text(characters: int) -> None:
    if characters > MAX_CHARACTERS:
        raise ValueError(f"it is over {MAX_CHARACTERS:,} characters long")


def _foresee_round(value: Any, precision: Any = 0, method: str = "common") -> None:
    if abs(precision or 0) > _MAX_DECIMALS:
        raise ValueError(f"|round takes at most {_MAX_DECIMALS} decimals")


def _foresee_format(value: Any, *arguments: Any, **keywords: Any) -> None:
    fields = re.findall(r"%(?:\([^)%]*\))?([-+ #\d.*]*)[\s\S]", str(value))
    if "*" in "".join(fields) or re.search(r"%\([^)]*?[(%]", str(value)):
        raise ValueError("|format takes plain fields such as %s, %.2f or %(name)s")
    widths = sum(int(digits) for field in fields for digits in re.findall(r"\d+", field))
    _foresee_text(widths + _weigh(arguments) + len(fields) * _weigh(keywords))


def _foresee_replace(value: Any, old: Any, new: Any, count: Any = None) -> None:
    _foresee_text(str(value).count(str(old)) * len(str(new)))


def _foresee_indent(value: Any, width: Any = 4, first: bool = False, blank: bool = False) -> None:
    lines = len(str(value).splitlines()) + 1
    _foresee_text(lines * (len(width) if isinstance(width, str) else width))


def _foresee_trim(value: Any, chars: Any = None) -> None:
    _spend(len(str(value)) * len(chars or "") // _STEP)


def _foresee_sum(value: Any, attribute: Any = None, start: Any = 0) -> None:
    if isinstance(start, list | tuple):  # each addition copies all the lists before it
        _spend(len(value) * _weigh(value) // _STEP**2)


_FORESIGHT: dict[str, Callable[..., None]] = {
    "format": _foresee_format,
    "indent": _foresee_indent,
    "replace": _foresee_replace,
    "round": _foresee_round,
    "sum": _foresee_sum,
    "trim": _foresee_trim,
}


def _to_json(value: Any, indent: int | None = None) -> str:
    """Unlike Jinja's own, which is made for HTML, it keeps quotes, accents and the keys' order."""

    def plain(inner: Any) -> Any:
        if isinstance(inner, jinja2.Undefined | _Method):
            return str(inner)  # which says what is wrong
        if (fields := _fields(inner)) is not None:
            return {key: plain(each) for key, each in fields.items()}
        return list(map(plain, inner)) if isinstance(inner, list | tuple | _Series) else inner

    if indent is not None and indent not in range(17):
        raise ValueError("|tojson indents by 0 to 16 spaces")
    _weigh(value)
    return json.dumps(plain(value), ensure_ascii=False, indent=indent)


def _bounded(name: str) -> Callable[..., Any]:
    @jinja2.pass_context  # which also keeps Jinja from running it while it compiles
    def apply(context: Context, value: Any, /, *arguments: Any, **keywords: Any) -> Any:
        if name in ("replace", "indent") and isinstance(value, int | float):
            value = str(_printed(value))
        elif name in ("join", "sum") and isinstance(value, _Series):
            value = list(value)
        if name in _FORESIGHT:
            _FORESIGHT[name](value, *arguments, **keywords)
        work = _STEP + sum(map(_weigh, (*arguments, *keywords.values())))
        if name in _LIST_FILTERS and isinstance(value, str | list | tuple | Mapping):
            _spend(len(value) * work)
        elif name in _LIST_FILTERS and isinstance(value, _Series):
            value._work += work
        result = _STOCK.call_filter(name, value, arguments, keywords, context, context.eval_ctx)
        if isinstance(result, Iterator) and not isinstance(result, _Series | LoopContext):
            return _Series(result, name, _STEP)
        return result

    return apply


def _of_numbers(test: Callable[..., bool]) -> Callable[..., bool]:
    """These tests use %, which would format text."""

    def apply(value: Any, *arguments: Any, **keywords: Any) -> bool:
        if isinstance(value, str):
            raise ValueError("odd, even and divisibleby test numbers, not text")
        return test(value, *arguments, **keywords)

    return apply


@jinja2.pass_context
def _meter(context: Context, value: Any, how: str = "") -> Any:
    size = len(value) if isinstance(value, (str, list, tuple)) else 0
    if size > MAX_CHARACTERS:
        _foresee_text(size)
    if type(value) is int and value.bit_length() > _MAX_BITS:
        raise ValueError("a number is too large")
    _spend(_STEP + size * (_STEP if how == "looped" else 1))
    if how == "held":
        _weigh(value)
    return value


class Metering(NodeTransformer):
    """Rewrites a template so that each of its expressions pays for its value."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        holds = isinstance(node, nodes.List | nodes.Tuple | nodes.Pair | nodes.Concat)
        node = super().generic_visit(node, "held" if holds else "")
        if isinstance(node, nodes.For):
            node.iter = self._metered(node.iter, "looped")
        is_value = isinstance(node, nodes.Expr) and not isinstance(node, nodes.Slice)
        if is_value and getattr(node, "ctx", "load") == "load":
            return self._metered(node, *args)
        return node

    def _metered(self, node: nodes.Node, how: str = "") -> nodes.Filter:
        return nodes.Filter(node, "(meter)", [nodes.Const(how)], [], None, None, lineno=node.lineno)


class _Sandbox(ImmutableSandboxedEnvironment):
    # Arithmetic on text, and powers, are how a short template fills the memory.
    intercepted_binops = frozenset(["*", "**", "%"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        for operand in (left, right):
            if isinstance(operand, jinja2.Undefined):
                operand._fail_with_undefined_error()
        if operator == "**" or not all(isinstance(x, int | float) for x in (left, right)):
            raise jinja2.TemplateError(
                f"{operator} is not allowed here; templates have no **, and use * and % on "
                "numbers only"
            )
        return super().call_binop(context, operator, float(left), float(right))

    def getattr(self, obj: Any, attribute: str) -> Any:
        return _unprintable_if_method(super().getattr(obj, attribute), attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        return _unprintable_if_method(super().getitem(obj, argument), argument)

    def is_safe_callable(self, obj: Any) -> bool:
        return isinstance(obj, _Method | jinja2.Undefined)


def _unprintable_if_method(value: Any, name: str) -> Any:
    is_method = callable(value) and not isinstance(value, jinja2.Undefined | _Method)
    return _Method(value, name) if is_method else value


def _printed(value: Any) -> Any:
    return format_number(value) if type(value) is float else value


def _new_sandbox() -> _Sandbox:
    sandbox = _Sandbox(
        undefined=_Undefined, keep_trailing_newline=True, finalize=_printed, optimized=False
    )
    sandbox.globals.clear()
    return sandbox


_STOCK = _new_sandbox()  # holds the filters that the bounded ones call
_STOCK.filters["tojson"] = _to_json
SANDBOX = _new_sandbox()
SANDBOX.filters = {name: _bounded(name) for name in FILTERS} | {"(meter)": _meter}
for _name in ("odd", "even", "divisibleby"):
    SANDBOX.tests[_name] = _of_numbers(SANDBOX.tests[_name])  # type: ignore[arg-type]
