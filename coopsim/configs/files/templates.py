"""Users' templates, compiled in a sandbox that can only turn values into text."""

from collections.abc import Callable, Collection, Mapping
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.sandbox import ImmutableSandboxedEnvironment

from coopsim.configs.block import suggest
from coopsim.errors import InputError, one_line

MAX_RENDERED_CHARACTERS = 2_000_000
MAX_LOOP_DEPTH = 2
_FILTERS = (
    *("abs", "capitalize", "default", "first", "float", "int", "items", "join", "last", "length"),
    *("list", "lower", "map", "max", "min", "rejectattr", "reverse", "round", "selectattr", "sort"),
    *("string", "sum", "title", "trim", "upper"),
)
_METHODS = {"items", "keys", "values", "strip", "lstrip", "rstrip", "lower", "upper", "cycle"}
_REFUSED: tuple[type[nodes.Node], ...] = (
    *(nodes.Macro, nodes.CallBlock, nodes.Block, nodes.Assign, nodes.AssignBlock, nodes.With),
    *(nodes.Import, nodes.FromImport, nodes.Include, nodes.Extends),
)


def format_number(value: float) -> str:
    """10 rather than 10.0, and 0.3 rather than 0.30000000000000004."""
    return f"{value + 0.0:.12g}"


class _Sandbox(ImmutableSandboxedEnvironment):
    # Arithmetic on text, and powers, are how a short template fills the memory.
    intercepted_binops = frozenset(["*", "**", "%"])

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**" or not all(isinstance(x, int | float) for x in (left, right)):
            raise jinja2.TemplateError(f"{operator} is not allowed here")
        return super().call_binop(context, operator, float(left), float(right))

    def is_safe_callable(self, obj: Any) -> bool:
        return getattr(obj, "__name__", "") in _METHODS


_SANDBOX = _Sandbox(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    finalize=lambda value: format_number(value) if type(value) is float else value,
)
_SANDBOX.globals.clear()
_SANDBOX.filters = {name: _SANDBOX.filters[name] for name in _FILTERS}


def _loop_depth(node: nodes.Node) -> int:
    deepest = max((_loop_depth(child) for child in node.iter_child_nodes()), default=0)
    return deepest + isinstance(node, nodes.For)


@lru_cache(maxsize=512)
def _compile(source: str) -> tuple[jinja2.Template, frozenset[str]]:
    try:
        tree = _SANDBOX.parse(source)
        if any(map(tree.find, _REFUSED)) or _loop_depth(tree) > MAX_LOOP_DEPTH:
            raise InputError(
                f"templates allow no set, macro or import, and {MAX_LOOP_DEPTH} nested loops"
            )
        return _SANDBOX.from_string(source), frozenset(meta.find_undeclared_variables(tree))
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"line {error.lineno} of the template: {error.message}") from None
    except RecursionError:
        raise InputError("the template is nested too deeply") from None


def placeholders(source: str) -> frozenset[str]:
    return _compile(source)[1]


def render(source: str, values: Mapping[str, Any]) -> str:
    pieces, size = [], 0
    template = _compile(source)[0]
    try:
        for piece in template.generate(values):
            pieces.append(piece)
            size += len(piece)
            if size > MAX_RENDERED_CHARACTERS:
                raise ValueError(f"it is over {MAX_RENDERED_CHARACTERS:,} characters long")
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise InputError(f"the template cannot be filled in: {one_line(error)}") from None
    return "".join(pieces)


def compile_template(source: str, known: Collection[str]) -> Callable[..., str]:
    """A function from keyword arguments to text. Refuses placeholders that are not known."""
    if unknown := sorted(placeholders(source).difference(known)):
        raise InputError(f"unknown placeholder {unknown[0]}" + suggest(unknown[0], sorted(known)))
    return lambda **values: render(source, values)
