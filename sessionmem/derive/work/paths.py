"""Paths as a transcript spells them, on whatever system wrote it, and what sort of file they name."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

_PROSE = re.compile(
    r"(?i)\.(?:md|mdx|markdown|rst|adoc|png|jpe?g|gif|svg)$|(?:^|/)docs?/.{,999}\.txt$"
    r"|(?:^|/)(?:readme|licen[cs]e|changelog|changes|notice|authors|todo|notes|codeowners|\.gitignore)(?:\.txt)?$"
)
_TEST = re.compile(
    r"(?:^|/)(?:[Tt]ests?|specs?|__tests__|e2e|testdata)/|(?:^|/)(?:test_[^/]*|conftest\.py)$"
    r"|[._-](?:tests?|spec)\.\w+$|[a-z](?:Tests?|Spec)\.\w+$|\.bats$"
)
_HOME = re.compile(r"(?:[A-Za-z]:)?/(?:Users|home)/[^/]+|/root(?=/|$)")
_DRIVE = re.compile(r"(?:/mnt|/cygdrive)?/([A-Za-z])(?=/)")  # as the shells of Git, WSL and Cygwin spell it
_LANGUAGES = {
    "python": "py pyi pyx",
    "js": "js jsx mjs cjs ts tsx mts cts vue svelte",
    "go": "go",
    "rust": "rs",
    "c": "c h cc cpp cxx hpp hh m mm",
    "jvm": "java kt kts scala groovy clj",
    "dotnet": "cs fs vb",
    "ruby": "rb erb rake",
    "php": "php",
    "swift": "swift",
    "beam": "ex exs erl",
    "dart": "dart",
    "haskell": "hs",
    "zig": "zig",
    "lua": "lua",
    "perl": "pl pm",
    "shell": "sh bash zsh bats ps1",
}
_LANGUAGE = {ending: language for language, endings in _LANGUAGES.items() for ending in endings.split()}


@lru_cache(maxsize=4096)
def is_outside(path: str) -> bool:
    """Whether a path of an action lies outside the repository."""
    return path.startswith(("/", "~", "../")) or path == ".." or path[1:3] == ":/"


def normal(path: str) -> str:
    """The path with forward slashes, and without the prefix that macOS gives its temporary folders."""
    path = posixpath.normpath(path.replace("\\", "/").removeprefix("//?/"))
    return path.removeprefix("/private") if path.startswith(("/private/tmp", "/private/var")) else path


def under(folder: str, path: str) -> str:
    """`path` as seen from `folder`."""
    path = path.replace("\\", "/")
    if path.startswith(("$HOME/", "${HOME}/")):
        path = f"~/{path.partition('/')[2]}"
    return normal(path if path.startswith(("/", "~")) or path[1:3] == ":/" else posixpath.join(folder, path))


def relative(root: str, path: str) -> str:
    """The path from `root` (empty for the root itself), or as it is if it lies elsewhere. Both are `normal`."""
    if path[:2] in ("~", "~/") and (home := _HOME.match(root)):
        path = home[0] + path[1:]
    elif root[1:2] == ":" and (drive := _DRIVE.match(path)):
        path = f"{drive[1].upper()}:{path[drive.end() :]}"
    return path[len(root) + 1 :] if holds(root, path) else "" if path == "." else path


def holds(folder: str, path: str) -> bool:
    """Whether the path is the folder or lies in it. Both are `normal`."""
    head = path[: len(folder)]
    same = head == folder or (folder[1:2] == ":" and head.lower() == folder.lower())
    return bool(folder) and same and path[len(folder) : len(folder) + 1] in ("", "/")


def is_literal(word: str) -> bool:
    """Whether the word is free of expansions, whose values a transcript does not show."""
    return bool(word) and not any(mark in word for mark in ("$", "`", "{}", "<(", ">(", "\n"))


def covers(patterns: Iterable[str] | None, path: str) -> bool:
    """Whether the path is one of these files, lies in one of these folders or fits one of these globs."""
    if patterns is None:
        return not is_outside(path)
    return any(
        path == p or path.startswith(p + "/") or (not p and not is_outside(path)) or ("*" in p and fnmatchcase(path, p))
        for p in patterns
    )


@lru_cache(maxsize=4096)
def is_prose(path: str) -> bool:
    """Whether it is documentation, which no test run bears on."""
    return bool(_PROSE.search(path))


@lru_cache(maxsize=4096)
def is_test(path: str) -> bool:
    return bool(_TEST.search(path))


def language(path: str) -> str | None:
    """The family of programming languages that the file is written in; None for data and configuration."""
    return _LANGUAGE.get(posixpath.splitext(path)[1][1:].lower())
