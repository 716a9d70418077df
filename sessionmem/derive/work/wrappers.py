"""Finding the real command behind `env`, `sudo`, `timeout`, `uv run`, `npx` and their kind."""

import re
from collections.abc import Collection, Sequence

Words = tuple[str, ...]

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish", "pwsh", "powershell", "cmd"})
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_UV = "--with --with-requirements --python -p --project --directory --extra --group --package --env-file --from"
_DOCKER = "-e --env -v --volume -w --workdir -u --user -p --name --network --entrypoint --env-file --platform --mount"
# Each wrapper, with its flags that take a value.
_WRAPPERS = {
    **dict.fromkeys(("nohup", "exec", "caffeinate", "cross-env", "bundle exec", "direnv exec", "corepack"), ""),
    "fnm exec": "--using",
    **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "rye run"), ""),
    **dict.fromkeys(("pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"), ""),
    **dict.fromkeys(("npx", "bunx"), "-p --package"),
    **dict.fromkeys(("uvx", "uv run", "uv tool run"), _UV),
    **dict.fromkeys(("conda run", "micromamba run"), "-n --name -p"),
    **{f"docker{part} {verb}": _DOCKER for part in ("", " compose", "-compose") for verb in ("exec", "run")},
    "env": "-u -C",
    "sudo": "-u -g",
    "doas": "-u",
    "time": "-f -o",
    "timeout": "-s -k --signal --kill-after",
    "gtimeout": "-s -k",
    "nice": "-n",
    "stdbuf": "-i -o -e",
    "xvfb-run": "-s",
    "dotenv": "-e -f",
    "pipx run": "--spec",
    "npm exec": "-w --workspace",
    "coverage run": "--source --rcfile",
}
_FIRST_WORDS = frozenset(wrapper.split()[0] for wrapper in _WRAPPERS)
_TAKE_AN_ARGUMENT = ("timeout", "gtimeout", "direnv", "docker", "docker-compose")  # before the command
_AFTER_MARK = {"mise": "--", "nix": "-c", "devbox": "--", "op": "--", "doppler": "--"}
_PYTHON = re.compile(r"(?:python|pypy)[\d.]*|py")


def wordset(text: str) -> frozenset[str]:
    return frozenset(text.split())


def program(word: str) -> str:
    """A program's bare name: `.venv/bin/python3.12` and `python.exe` are both `python`."""
    name = word.rpartition("/")[2].removesuffix(".exe").removesuffix(".cmd")
    return "python" if _PYTHON.fullmatch(name) else name.partition("@")[0]


def operands(words: Sequence[str], valued: Collection[str] = ()) -> list[str]:
    """The words that are neither flags nor the values of the flags in `valued`."""
    found, rest = [], iter(words)
    for word in rest:
        if word in valued:
            next(rest, None)
        elif word and not word.startswith("-"):
            found.append(word)
    return found


def values(words: Sequence[str], flags: Collection[str]) -> list[str]:
    """The values given to these flags, as `--flag value` or `--flag=value`."""
    found = []
    for place, word in enumerate(words):
        flag, equals, value = word.partition("=")
        if flag in flags and (equals or place + 1 < len(words)):
            found.append(value if equals else words[place + 1])
    return found


def unwrap(words: Words) -> Words:
    """The command that really runs. `python -m pytest` becomes `pytest`."""
    while words and (inner := _inner(words)):
        words = inner
    return words


def _inner(words: Words) -> Words:
    name = program(words[0])
    if _ASSIGNMENT.match(words[0]) or (name == "command" and not words[-1].startswith("-") and "-v" not in words[:2]):
        return words[1:]
    if name == "python" and "-m" in words[1:4] and all(w.startswith("-") or "." not in w for w in words[1:2]):
        return words[words.index("-m") + 1 :]
    if (mark := _AFTER_MARK.get(name)) in words[1:] and (name != "mise" or words[1] in ("exec", "x")):
        return words[words.index(mark or "") + 1 :]
    if name in _FIRST_WORDS:
        for length in (3, 2, 1):
            if (valued := _WRAPPERS.get(" ".join((name, *words[1:length])))) is not None:
                return past_options(words[length:], valued.split())[name in _TAKE_AN_ARGUMENT :]
    return ()


def past_options(words: Words, valued: Collection[str]) -> Words:
    """The words from the first that is neither a flag nor the value of a flag in `valued`."""
    while words and words[0].startswith("-"):
        words = words[2 if words[0] in valued else 1 :]
    return words


def inline_script(words: Words) -> str | None:
    """The text of `bash -c TEXT`, `pwsh -Command TEXT` or `cmd /c TEXT`."""
    if program(words[0]) in SHELLS:
        for place, word in enumerate(words[1:-1], 1):
            if re.fullmatch(r"-[a-z]*c", word):
                return words[place + 1]
            if word.lower() in ("-command", "/c"):
                return " ".join(words[place + 1 :])
    return None
