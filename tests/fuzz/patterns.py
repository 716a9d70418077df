"""Find patterns that take more than linear time: `python -m tests.fuzz.patterns [SEEDS]`.

Each pattern of the package is given texts that repeat a part of one of its own matches, and then fail to match.
"""

import ast
import gc
import pkgutil
import random
import re
import signal
import sys
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from re import _compiler, _parser
from typing import NamedTuple

import sessionmem
from sessionmem import masking

_USES = {"match", "fullmatch", "search", "sub", "subn", "split", "findall", "finditer", "opens"}
_HELPERS = {"_match": "match", "_search": "search", "_compiled": "compile"}  # they ignore case
_ALPHABET = " \n\taA0-_./:\"'`*#=,;()[]{}<>\\|@$é中\0"
_REPEATS = ("MAX_REPEAT", "MIN_REPEAT", "POSSESSIVE_REPEAT")
_BOUNDED = 1000  # A repeat of at most so many is no source of growth.
_SIZES = (500, 2000, 8000, 32_000, 128_000)
_QUICK = 20  # texts for each pattern, unless seeds are asked for
_MOST_SECONDS = 0.5

CUT_SHORT = {
    "derive.dialogue.turns._WRITES": 2000,
    "derive.facts.spans._FOREIGN": 4000,
    "derive.reader.signals._CODE": 500,
    "derive.work.ci._POLLS": 4000,
    "derive.work.errors._VARIABLE": 240,
    "text.refusals._OPENINGS": 400,
}
"""The patterns whose callers give them no more characters than this. They need only be quick at that length."""


class Found(NamedTuple):
    place: str
    pattern: re.Pattern
    use: str  # match, fullmatch or search


# The patterns


def patterns():
    """Those that a module holds or writes in a call. A variable part is stood in for by a word."""
    names = [module.name for module in pkgutil.walk_packages(sessionmem.__path__, "sessionmem.")]
    modules = [import_module(name) for name in names if not name.endswith(("__main__", ".transformers", ".onnx"))]
    trees = {module: ast.parse(Path(module.__file__).read_bytes()) for module in modules}
    found, at_a_cue = {}, set(_held(masking._RULES))  # That table does not show how its patterns are used.
    for module, tree in trees.items():
        place, uses = module.__name__.removeprefix("sessionmem."), _uses(tree)
        for name in (target.id for node in tree.body for target in _targets(node)):
            if not name.startswith("_"):
                uses[name] = set().union(*(_uses(other)[name] for other in trees.values()))
            for pattern in _held(vars(module)[name]):
                for use in uses[name] or {"match" if pattern in at_a_cue else "search"}:
                    found.setdefault((pattern, use), f"{place}.{name}")
        for line, pattern, use in _written(module, tree):
            name = _enclosing(tree, line)
            if use != "compile" or not any((pattern, other) in found for other in ("match", "fullmatch")):
                for kind in (use == "compile" and uses[name]) or {_kind(use)}:
                    found.setdefault((pattern, kind), f"{place}.{name}")
    return [Found(place, *key) for key, place in found.items()]


def _enclosing(tree, line):
    return next((getattr(node, "name", line) for node in tree.body if node.lineno <= line <= node.end_lineno), line)


def _targets(node):
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    return [name for target in targets for name in ast.walk(target) if isinstance(name, ast.Name)]


def _kind(use):
    return {"match": "match", "opens": "match", "fullmatch": "fullmatch"}.get(use, "search")


@cache
def _uses(tree):
    """How each name is used. One that is passed on may be searched with."""
    uses, parents = defaultdict(set), {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}
    for node, parent in parents.items():
        if isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            use = getattr(parents[parent] if getattr(parent, "func", None) is node else parent, "attr", "")
            uses[node.id if isinstance(node, ast.Name) else node.attr] |= {_kind(use)} if use in _USES else set()
    return uses


def _held(value, kind=re.Pattern):
    if isinstance(value, kind):
        yield value
    elif isinstance(value, dict | list | tuple):
        for member in value.items() if isinstance(value, dict) else value:
            yield from _held(member, kind)
    elif type(value).__module__.startswith("sessionmem.") and not isinstance(value, type):
        for name in dir(value):
            if not name.startswith("__") and isinstance(member := getattr(value, name, None), kind):
                yield member


class _StandIn(str):
    def __getattr__(self, _):
        return self


def _written(module, tree):
    tables = [value for value in vars(module).values() if isinstance(value, dict | list | tuple)][1:]
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call) and node.args):
        owner = getattr(getattr(call.func, "value", None), "id", "")
        use = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        if owner == "re" and use in (*_USES, "compile"):
            given = [ast.unparse(each) for each in (*call.args[1:], *(word.value for word in call.keywords))]
            flags = next((eval(each) for each in given if re.fullmatch(r"re\.[A-Z]+( \| re\.[A-Z]+)*", each)), 0)
        elif not owner and use in _HELPERS:
            use, flags = _HELPERS[use], re.IGNORECASE
        else:
            continue
        free = {node.id for node in ast.walk(call.args[0]) if isinstance(node, ast.Name)} - vars(module).keys()
        try:
            sources = [eval(ast.unparse(call.args[0]), vars(module) | dict.fromkeys(free, _StandIn("word")))]
        except (TypeError, LookupError):
            continue
        if isinstance(sources[0], _StandIn):  # It runs through one of the module's tables, or is the caller's.
            sources = [] if use == "compile" else _held(tables, str)
        for source in sources:
            try:
                yield call.lineno, re.compile(source, flags), use
            except re.error:
                continue


# Their pumped texts


class _Sampler:
    def __init__(self, pattern, seed):
        self._tree = _parser.parse(pattern.pattern, pattern.flags)
        source = pattern.pattern if isinstance(pattern.pattern, str) else pattern.pattern.decode("latin-1")
        self._alphabet = "".join(dict.fromkeys(_ALPHABET + source))
        self._random = random.Random(f"{seed} {source!a}")

    def pumps(self):
        """Pairs of a beginning, and a text to repeat after it."""
        for before, body in self._repeats(self._tree, []):
            for unit in dict.fromkeys(self._text(body, place) for place in (0, 1, 2, None, None)):
                yield "".join(before), unit
                yield "", unit
                for cut in {0, self._random.randrange(len(before) + 1), max(len(before) - 1, 0)}:
                    for end in ("", unit, " ", "\n"):
                        yield "".join(before[:cut]), "".join(before[cut:]) + end

    def _repeats(self, items, before):
        """Each unbounded repeat, with the pieces of a text that leads up to it."""
        for item in items:
            name, value = item[0].name, item[1]
            if name in _REPEATS and value[1] > _BOUNDED:
                yield before, value[2]
            for inner in _inner(name, value):
                yield from self._repeats(inner, before)
            before = [*before, self._text([item])]

    def _text(self, items, place=None):
        """A text that the items match, but for their conditions. `place` picks among the characters of a class."""
        text = ""
        for operator, value in items:
            name = operator.name
            if name == "LITERAL":
                text += chr(value)
            elif name in ("IN", "ANY", "NOT_LITERAL"):
                members = _members(operator, tuple(value) if name == "IN" else value, self._alphabet)
                text += self._random.choice(members) if place is None else members[place % len(members)]
            elif name in _REPEATS:
                text += self._text(value[2], place) * (value[0] or self._random.random() < 0.5)
            elif name != "ASSERT_NOT" and (name != "ASSERT" or value[0] < 0) and (inner := _inner(name, value)):
                text += self._text(self._random.choice(inner), place)
        return text


def _inner(name, value):
    if name == "BRANCH":
        return value[1]
    if name == "GROUPREF_EXISTS":
        return [part for part in value[1:] if part]
    if name == "ATOMIC_GROUP":
        return [value]
    return [value[-1]] if name in (*_REPEATS, "SUBPATTERN", "ASSERT", "ASSERT_NOT") else []


@cache
def _members(operator, value, alphabet):
    state = _parser.State()
    state.flags = re.UNICODE | re.DOTALL
    ends = "".join(chr(end[0]) for kind, end in value if kind.name == "RANGE") if isinstance(value, tuple) else ""
    return _compiler.compile(_parser.SubPattern(state, [(operator, value)])).findall(alphabet + ends) or ["a"]


# Their growth


def slow_pump(found, seed, most=None):
    """A beginning and a repeated text for which the pattern's CPU time grows faster than the text, or None."""
    longest = next((size for place, size in CUT_SHORT.items() if found.place.startswith(place)), None)
    run = found.pattern.findall if found.use == "search" else getattr(found.pattern, found.use)
    use = run if isinstance(found.pattern.pattern, str) else lambda text: run(text.encode("latin-1", "replace"))
    for pump in pumps(found.pattern, seed)[:most]:
        if seconds(use, pumped(*pump, longest)) >= _MOST_SECONDS if longest else grows(use, *pump):
            return pump
    return None


def pumps(pattern, seed):
    found = [pump for pump in dict.fromkeys(_Sampler(pattern, seed).pumps()) if pump[1]]
    return random.Random(seed).sample(found, len(found))


def pumped(start, unit, size):
    return start + unit * (size // len(unit)) + "\x01\n\x01"


def grows(use, start, unit):
    """Whether the time grows at least sixfold with each fourfold size, which noise does not do four times in a row."""
    last = 0
    for size in _SIZES:
        spent = seconds(use, pumped(start, unit, size))
        if spent >= _MOST_SECONDS:
            return spent > 8 * last
        if spent < 6 * last:
            return False
        last = spent
    return True


def seconds(use, text):
    """Of CPU time. A run is broken off when it has had enough to fail."""

    def stop(*_):
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, stop)
    began = time.thread_time()
    with suppress(TimeoutError):
        signal.setitimer(signal.ITIMER_VIRTUAL, 2 * _MOST_SECONDS)
        use(text)
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    return time.thread_time() - began


if __name__ == "__main__":
    gc.disable()
    every, seeds = patterns(), range(int((*sys.argv, 1)[1]))
    most = None if sys.argv[1:] else _QUICK
    for each in every:
        if pump := next(filter(None, (slow_pump(each, seed, most) for seed in seeds)), None):
            print(each.place, each.use, ascii(each.pattern.pattern[:100]), *map(ascii, pump), flush=True)
    print(len(every), "patterns were tried")
