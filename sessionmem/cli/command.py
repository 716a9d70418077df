"""A command's function, read as a set of flags and arguments."""

import inspect
import re
from collections.abc import Sequence
from contextlib import closing
from importlib import import_module
from types import UnionType
from typing import Any, NamedTuple, get_args

from sessionmem.archive import Archive
from sessionmem.cli.common import FILTERS, SHARED, Argument, FreeText, Invocation, Option, ProgressBar

REQUIRED = inspect.Parameter.empty
_NOT_A_FLAG = re.compile(r"[^-].*|-?|-\d*\.?\d+|.* .*", re.DOTALL)  # text, a dash, a negative number or a phrase


class Parameter(NamedTuple):
    name: str
    type: Any
    default: Any
    about: Option

    @classmethod
    def of(cls, name: str, annotation: Any, default: Any = None) -> "Parameter":
        kind, about = get_args(annotation)
        kind = get_args(kind)[0] if isinstance(kind, UnionType) else kind
        return cls(name, kind, False if kind is bool else default, about)

    @property
    def flags(self) -> Sequence[str]:
        return () if isinstance(self.about, Argument) else self.about.flags or [f"--{self.name.replace('_', '-')}"]

    def read(self, word: str) -> Any:
        """The value that one word gives. Raises `ValueError` with the reason if the word does not fit."""
        if self.about.is_strict and self.about.choices and word not in self.about.choices:
            raise ValueError(f"{word!r} is not one of {', '.join(self.about.choices)}.")
        if self.type not in (int, float):
            return word
        try:
            number = self.type(word)
        except ValueError:
            raise ValueError(f"{word!r} is not a {'whole ' * (self.type is int)}number.") from None
        if self.about.min is not None and number < self.about.min:
            raise ValueError(f"it must be at least {self.about.min}, not {number}.")
        return number


class Command:
    """Its function takes an `Invocation` first, may return an exit code, and ends its docstring with examples."""

    def __init__(self, name: str, module: str) -> None:
        self.name, self.function = name, getattr(import_module(f"sessionmem.cli.{module}"), name)
        _, *own = inspect.signature(self.function).parameters.values()
        self._filters = get_args(own.pop().annotation)[1:] if own and own[-1].name == "filters" else ()
        self.parameters = [Parameter.of(each.name, each.annotation, each.default) for each in own]
        self.parameters += [Parameter.of(each, (FILTERS | SHARED)[each]) for each in (*self._filters, *SHARED)]
        self._by_flag = {flag: each for each in self.parameters for flag in each.flags}

    def run(self, arguments: dict[str, Any]) -> int:
        folder, tenant, user, json = map(arguments.pop, SHARED)
        given = {name: value for name, value in arguments.items() if value or name not in self._filters}
        with Archive(folder, tenant=tenant, user=user) as archive, closing(ProgressBar()) as progress:
            archive._workspace.progress = progress
            return self.function(Invocation(archive, folder, tenant, user, json, progress), **given) or 0

    def spelled_out(self, words: Sequence[str]) -> list[str]:
        """The words in a form that leaves typer no doubt about which are flags, values and arguments."""
        options, texts = self._split(words)
        spelled = []
        for flag, value in options:
            known = self._by_flag.get(flag)
            if known and known.type is not bool and value is None:
                return [flag]  # typer would take the next flag for the missing value.
            spelled.append(flag if value is None else f"{known.flags[0] if known else flag}={value}")
        return [*spelled, "--", *texts]

    def parse_quickly(self, words: Sequence[str]) -> dict[str, Any] | None:
        """What typer would make of the words, for a command with one argument. None if anything is out of order."""
        options, texts = self._split(words)
        first, arguments = self.parameters[0], dict[str, Any]()
        given = [(self._by_flag.get(flag), word) for flag, word in options] + [(first, text) for text in texts]
        for each, word in given:
            if each is None or (word is None) != (each.type is bool):
                return None
            try:
                value = True if word is None else each.read(word)
            except ValueError:
                return None
            arguments[each.name] = [*arguments.get(each.name, ()), value] if each.type == list[str] else value
        arguments = {each.name: each.default for each in self.parameters} | arguments
        return None if REQUIRED in arguments.values() or (first.type is str and len(texts) > 1) else arguments

    def _split(self, words: Sequence[str]) -> tuple[list[tuple[str, str | None]], list[str]]:
        """The flags with their values, and the arguments."""
        options: list[tuple[str, str | None]] = []
        texts, rest = [], list(words)
        while rest and (word := rest.pop(0)) != "--":
            flag, equals, value = word.partition("=")
            if not self._is_flag(word):
                texts.append(word)
            elif word[:2] in self._by_flag and word[2:].isdecimal():
                options.append((word[:2], word[2:]))
            elif equals or flag not in self._by_flag or self._by_flag[flag].type is bool:
                options.append((flag, value) if equals else (word, None))
            else:
                has_value = rest and not self._is_flag(rest[0])
                options.append((flag, rest.pop(0) if has_value else self._by_flag[flag].about.alone))
        unknown = [option for option in options if option[0] not in (*self._by_flag, "-h", "--help")]
        if len(unknown) == 1 and not texts + rest and isinstance(self.parameters[0].about, FreeText):
            options.remove(unknown[0])  # Beside other text, an unknown flag is more likely a mistake.
            texts.append("=".join(part for part in unknown[0] if part is not None))
        return options, texts + rest

    def _is_flag(self, word: str) -> bool:
        return word.partition("=")[0] in self._by_flag or not _NOT_A_FLAG.fullmatch(word)
