"""Bounds the time and memory that a chat template may take for one conversation.

Steps and characters are counted, so a row is refused alike in every thread, process and machine.
The clock only stops a template whose few steps are each very slow.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sized
from contextvars import ContextVar
from time import monotonic, thread_time
from typing import Any

from jinja2 import nodes, pass_context
from jinja2.visitor import NodeTransformer

from ...errors import InputError

# A step is a round of a loop, or a call of a macro.
MOST_STEPS = 2_000_000
STEPS_FOR_A_PAIR = 4  # more for each pair of messages, since some templates compare all with all
MOST_CHARACTERS = 1 << 25  # of the text, and of any one value
MOST_SECONDS = 20  # of CPU time

_VALUES_IN_ALL = 8  # how many of the largest values a template may make
_ITEM_SIZE = 32  # an item of a list or a dict counts as this many characters
_MOST_BITS = 1 << 14
# These take a width, a count or a text to insert. They apply it once, or up to once an item.
_ONCE = {"batch", "center", "ljust", "rjust", "round", "slice", "to_bytes", "zfill"}
_FOR_EACH_ITEM = {"expandtabs", "indent", "join", "translate", "urlize", "wordwrap"}
_FORMATTING = {"format", "format_map", "%"}
MULTIPLYING = frozenset({"replace", *_ONCE, *_FOR_EACH_ITEM, *_FORMATTING})
_GROWING = (nodes.Add, nodes.Concat, nodes.Call, nodes.List, nodes.Tuple, nodes.Dict)


class LimitError(InputError):
    """A chat template has passed one of its bounds."""

    def __init__(self, excess: str) -> None:
        """Build the message around `excess`, which says what the template did too much of."""
        super().__init__(f"the chat template {excess}: correct the template, or shorten the row")


class Budget:
    """The steps, characters and time that remain for one rendering of a template."""

    __slots__ = ("_cpu_start", "_next_check", "characters", "made", "most_steps", "steps")

    def __init__(self, messages: int) -> None:
        """Start a full budget, with more steps for a conversation of more `messages`."""
        self.steps = self.most_steps = MOST_STEPS + STEPS_FOR_A_PAIR * messages**2
        self.characters = MOST_CHARACTERS
        self.made = _VALUES_IN_ALL * MOST_CHARACTERS
        self._next_check = monotonic() + MOST_SECONDS / 100
        self._cpu_start: float | None = None

    def spend(self, characters: int) -> None:
        """Charge one step and the characters it prints. Raises `LimitError` beyond any bound."""
        self.steps -= 1
        self.characters -= characters
        if self.steps < 0:
            raise LimitError(f"takes over {self.most_steps:,} rounds of loops and calls of macros")
        if self.characters < 0:
            raise _too_large()
        if monotonic() > self._next_check:  # the CPU's clock is slow to read
            self._next_check = monotonic() + MOST_SECONDS / 100
            self._cpu_start = self._cpu_start or thread_time()
            if thread_time() - self._cpu_start > MOST_SECONDS:
                raise LimitError(f"takes over {MOST_SECONDS} seconds")


BUDGET: ContextVar[Budget] = ContextVar("budget")


def size_of(value: Any) -> int:
    """Return about how many characters a value takes to print. Raises `LimitError` if too many."""
    size, waiting = 0, [value]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str | bytes):
            size += len(value)
        elif isinstance(value, Sized) and isinstance(value, Iterable):
            size += _ITEM_SIZE * len(value)
            if size <= MOST_CHARACTERS and isinstance(value, list | tuple | dict):
                waiting += [*value, *value.values()] if isinstance(value, dict) else value
        if size > MOST_CHARACTERS:
            raise _too_large()
    return size


def check_growth(name: str, subject: Any, arguments: Iterable[Any]) -> None:
    """Raise `LimitError` before the filter or method `name` would make too large a value.

    `subject` is the value that it is applied to. The size of the result is an estimate.
    """
    arguments = list(arguments)
    sizes = [abs(each) if isinstance(each, int) else size_of(each) for each in arguments]
    size, times = size_of(subject), 1
    if name == "replace" and arguments:
        times = str(subject).count(str(arguments[0]))
    elif name == "join" and isinstance(subject, str) and arguments:  # the method, or the filter
        times, sizes = len(arguments[0]), [size]
    elif name == "indent":
        times = str(subject).count("\n") + 1
    elif name in _FOR_EACH_ITEM:
        times = len(subject) if isinstance(subject, Sized) else 1
    elif name in _FORMATTING:
        fields = re.findall(r"%(?:\(\w*\))?[-+ #\d.*]*|\{[^{}]*\{?", str(subject))
        times, widths = len(fields), "".join(fields)
        if "*" not in widths and not any(field.count("{") > 1 for field in fields):
            sizes = [*map(size_of, arguments)]  # no argument is a width
        sizes += [int(digits[:12]) for digits in re.findall(r"[1-9]\d*", widths)]
    if size + times * max(sizes, default=0) > MOST_CHARACTERS:
        raise _too_large()


def check_operation(operator: str, left: Any, right: Any) -> None:
    """Raise `LimitError` before `*`, `**` or `%` would make too large a value."""
    if isinstance(left, int) and isinstance(right, int):
        bits = left.bit_length() * (right if operator == "**" else 1) + right.bit_length()
        if bits > _MOST_BITS:
            raise _too_large()
    elif operator == "%" and isinstance(left, str):
        check_growth("%", left, right if isinstance(right, tuple) else [right])
    elif operator == "*":
        repeated, times = (right, left) if isinstance(left, int) else (left, right)
        if isinstance(times, int) and size_of(repeated) * times > MOST_CHARACTERS:
            raise _too_large()


def printed(value: Any) -> Any:
    """Charge a printed value to the budget and return it, or raise `LimitError` if over it."""
    if (budget := BUDGET.get(None)) is not None:  # constants are printed while compiling
        budget.characters -= len(value) if type(value) is str else size_of(value)
        if budget.characters < 0:
            raise _too_large()
    return value


def made(value: Any) -> Any:
    """Charge a new value to the budget and return it, or raise `LimitError` if it is too large."""
    if type(value) is not int and (budget := BUDGET.get(None)) is not None:
        budget.made -= len(value) if type(value) is str else size_of(value)
        if budget.made < 0 or (type(value) is str and len(value) > MOST_CHARACTERS):
            raise _too_large()
    return value


@pass_context  # which keeps Jinja from running it while compiling
def _step(context: Any, characters: int) -> bool:
    """A filter that charges one step and its printed characters to the budget, and gives True."""
    BUDGET.get().spend(abs(characters))
    return True


def _replacing(value: Any) -> Any:
    """A filter that checks a value's size without charging it, since it replaces an older one."""
    size_of(value)
    return value


FILTERS: dict[str, Callable[..., Any]] = {"_step": _step, "_made": made, "_replacing": _replacing}


class Metering(NodeTransformer):
    """Rewrites a template so that it counts its steps and its values. It needs `FILTERS`."""

    def visit_For(self, node: nodes.For) -> nodes.Node:
        """Charge each round of a loop, each test of its filter, and the value looped over."""
        node.iter = _counted(node.iter)
        if node.test is not None:
            node.test = nodes.And(filtered(nodes.Const(0), "_step"), node.test)
        return self._stepping(node)

    def visit_Macro(self, node: nodes.Macro | nodes.CallBlock) -> nodes.Node:
        """Charge each call of a macro, and its default values."""
        node.defaults = [*map(_counted, node.defaults)]
        return self._stepping(node)

    visit_CallBlock = visit_Macro

    def visit_Block(self, node: nodes.Block) -> nodes.Node:
        """Charge each run of a block."""
        return self._stepping(node)

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        """Charge the value that an assignment makes."""
        self.generic_visit(node)
        value = node.node
        if not isinstance(node.target, nodes.NSRef):
            node.node = _counted(value)
        elif _appends(value):  # measuring the whole list each time would be quadratic
            assert isinstance(value, nodes.Add)
            value.right = _counted(value.right)
        elif _grows(value):  # it takes the place of the earlier value, so only its size counts
            node.node = filtered(value, "_replacing")
        return node

    def visit_With(self, node: nodes.With) -> nodes.Node:
        """Charge the values that a `with` block binds."""
        node.values = [*map(_counted, node.values)]
        return self.generic_visit(node)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        """Charge the arguments of a call."""
        self.generic_visit(node)
        node.args = [*map(_counted, node.args)]
        for keyword in node.kwargs:
            keyword.value = _counted(keyword.value)
        return node

    def _stepping(
        self, node: nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block
    ) -> nodes.Node:
        """Make a node's body begin by charging one step, and the constant text that it prints."""
        own = sum(len(text.data) for text in node.find_all(nodes.TemplateData))
        outputs = [each for output in node.find_all(nodes.Output) for each in output.nodes]
        own += sum(len(str(each.value)) for each in outputs if isinstance(each, nodes.Const))
        self.generic_visit(node)
        node.body.insert(0, nodes.ExprStmt(filtered(nodes.Const(own), "_step")))
        return node


def filtered(value: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    """Return the expression `value | name(*arguments)`."""
    return nodes.Filter(value, name, list(arguments), [], None, None)


def _counted(value: nodes.Node) -> Any:
    """Wrap an expression so that its value is charged to the budget, if it can grow."""
    return filtered(value, "_made") if _grows(value) else value


def _grows(value: nodes.Node) -> bool:
    """Whether an expression has a `+`, a `~`, a call, or a list, tuple or dict literal in it.

    Those can make a value that is larger than their inputs.
    """
    return isinstance(value, _GROWING) or any(map(_grows, value.iter_child_nodes()))


def _appends(value: nodes.Node) -> bool:
    """Whether an expression only appends a list literal to an existing value, as `a + [b]` does."""
    is_sum = isinstance(value, nodes.Add) and isinstance(value.right, nodes.List)
    return is_sum and not _grows(value.left)  # type: ignore[attr-defined]


def _too_large() -> LimitError:
    """Return the error for a template that makes too many characters."""
    return LimitError(f"makes over {MOST_CHARACTERS:,} characters of text or values")
