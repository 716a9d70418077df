"""Which commands are checks, and what they were confined to."""

import posixpath
import re

from msgspec import Struct
from msgspec.structs import replace

from sessionmem.derive.work import CheckKind, paths
from sessionmem.derive.work.wrappers import SHELLS, Words, operands, program, unwrap, values, wordset
from sessionmem.text.words import words as text_words

# Runners by kind and by the language that they can bear on. `a+b` is program `a` with the subcommand or flag `b`.
_TABLE: dict[CheckKind, dict[str, str]] = {
    "test": {
        "python": "pytest py.test unittest nose2 doctest behave tox nox trial manage.py+test django-admin+test "
        "hatch+test",
        "js": "jest vitest mocha ava tap jasmine karma node+--test tsx+--test bun+test deno+test ng+test "
        "react-scripts+test",
        "go": "go+test gotestsum ginkgo",
        "rust": "cargo+test cargo+t cargo+nextest",
        "c": "ctest meson+test",
        "ruby": "rspec rails+test cucumber",
        "php": "phpunit pest artisan+test",
        "dotnet": "dotnet+test",
        "swift": "swift+test xcodebuild+test",
        "beam": "mix+test rebar3+eunit rebar3+ct",
        "dart": "dart+test flutter+test",
        "haskell": "cabal+test stack+test",
        "zig": "zig+test",
        "lua": "busted",
        "perl": "prove",
        "": "bats shellspec playwright+test cypress+run bazel+test dune+test dune+runtest terraform+test dbt+test "
        "helm+test forge+test Invoke-Pester",
    },
    "types": {
        "python": "mypy pyright basedpyright pyre pytype ty+check pyrefly+check",
        "js": "tsc vue-tsc tsgo svelte-check flow+check deno+check",
        "rust": "cargo+check",
        "php": "phpstan psalm",
        "beam": "mix+dialyzer",
        "ruby": "srb+tc",
    },
    "lint": {
        "python": "ruff+check ruff+--check flake8 pylint pyflakes bandit black+--check isort+--check "
        "isort+--check-only lint-imports manage.py+check",
        "js": "eslint oxlint biome+check biome+lint biome+ci deno+lint next+lint knip",
        "go": "go+vet golangci-lint+run staticcheck",
        "rust": "cargo+clippy cargo+--check rustfmt+--check",
        "c": "clang-tidy cppcheck",
        "ruby": "rubocop standardrb",
        "php": "phpcs php+-l",
        "jvm": "ktlint detekt",
        "swift": "swiftlint",
        "beam": "mix+credo",
        "dart": "dart+analyze flutter+analyze",
        "shell": "shellcheck bash+-n sh+-n",
        "": "prettier+--check stylelint pre-commit+run yamllint markdownlint markdownlint-cli2 hadolint actionlint "
        "terraform+validate tflint helm+lint sqlfluff+lint buf+lint ansible-lint nginx+-t promtool+check vale",
    },
    "build": {
        "python": "py_compile compileall",
        "js": "node+--check vite+build next+build webpack esbuild rollup ng+build",
        "go": "go+build",
        "rust": "cargo+build cargo+b rustc",
        "c": "cc gcc g++ c++ clang clang++ cmake+--build ninja meson+compile",
        "jvm": "javac kotlinc",
        "dotnet": "dotnet+build msbuild",
        "swift": "swift+build xcodebuild",
        "beam": "mix+compile",
        "dart": "flutter+build",
        "haskell": "cabal+build stack+build",
        "zig": "zig+build",
        "": "docker+build bazel+build dune+build mkdocs+build sphinx-build uv+build poetry+build",
    },
}
_TASK_RUNNERS = wordset(
    "make gmake just task mise npm pnpm yarn bun deno rake gradle gradlew mvn mvnw sbt lein turbo nx composer poe "
    "hatch pixi invoke mage ant hk"
)
_NOT_TASKS = wordset(
    "install i add remove uninstall update upgrade view info why ls list init create exec x use trust tasks"
)
_TASK_KINDS: tuple[tuple[CheckKind, frozenset[str]], ...] = (
    ("types", wordset("typecheck types type tsc mypy pyright")),
    ("lint", wordset("lint eslint clippy vet ruff style checkstyle shellcheck")),
    ("test", wordset("test tests spec specs e2e unit smoke pytest unittest selftest runtests regression")),
    ("build", wordset("build compile all assemble package")),
)
GENERAL = wordset("check checks ci verify validate")
_NOT_CHECKS = wordset(
    "watch dev serve setup install seed clean gen generate update fix write make create start record harness helper "
    "server"
)
_FILLER = GENERAL | _TASK_KINDS[2][1] | {"run", "all", "sh", "quick", "fast", "full", "integration", "race", "cov"}
_INTERPRETERS = SHELLS | {"python", "node", "tsx", "ts-node", "ruby", "perl", "php", "lua", "Rscript"}
_FILTERS = wordset(
    "-k -run --run -t --testNamePattern --test-name-pattern --grep -g --filter -Dtest --tests -R --example"
)
_EXCLUSIONS = ("--ignore", "--deselect", "--exclude", "--skip", "-skip", "--testPathIgnorePatterns")
_FOLDERS = ("-C", "--dir", "--prefix", "--cwd", "--directory")
_VALUED = _FILTERS | {
    *_FOLDERS,
    *_EXCLUSIONS,
    *wordset(
        "-m -c -o -p -n -j -f -r -W -I -s -count -timeout -tags -bench -coverprofile -parallel --config --project "
        "--reporter --timeout --maxfail --tb --cov --cov-report --rootdir --features --package "
        "--manifest-path --target --workspace -w --require --import --jobs --test-threads --durations"
    ),
}
_INFORMATIVE = wordset("--help -h --version -V version help --init --dry-run --showConfig")
_NOTHING_RUN = wordset("--no-run --collect-only --co --list -list --listTests -DskipTests")
_PROJECT_FILE = re.compile(r"\.(?:[cfv]sproj|vbproj|slnx?|xcodeproj|xcworkspace)$")
_SUBCOMMANDS = wordset("run discover test check watch related")


class Runner(Struct, frozen=True):
    """A check as its command line describes it."""

    name: str
    kind: CheckKind
    targets: tuple[str, ...] = ()  # paths, as written
    filters: tuple[str, ...] = ()
    folder: str = "."
    topics: tuple[str, ...] = ()  # what a project's script says that it checks
    general: bool = False  # a task such as `check`, which may or may not run tests
    excluded: tuple[str, ...] = ()  # tests that it was told to leave out
    runs_nothing: bool = False  # it only compiles or lists the tests


def _index() -> tuple[dict[str, list[tuple[str, CheckKind]]], dict[str, str]]:
    by_program: dict[str, list[tuple[str, CheckKind]]] = {}
    languages = {}
    for kind, groups in _TABLE.items():
        for language, entries in groups.items():
            for entry in entries.split():
                name, _, needs = (entry, "", "") if entry.endswith("++") else entry.partition("+")
                by_program.setdefault(name, []).append((needs, kind))
                languages[f"{name} {needs}".strip()] = language
    return by_program, languages | dict.fromkeys(("npm", "pnpm", "yarn"), "js")


_RUNNERS, _LANGUAGES = _index()


def language(runner: str) -> str | None:
    """The one language that a runner can bear on, if it is bound to one."""
    return _LANGUAGES.get(runner) or _LANGUAGES.get(runner.partition(" ")[0]) or None


def script(words: Words) -> str | None:
    """The file that the command runs, directly or through an interpreter."""
    if program(words[0]) not in _INTERPRETERS:
        return words[0] if "/" in words[0] and not re.search(r"(?:^|/)\.?s?bin/[^./]+$", words[0]) else None
    if {"-c", "-e", "-p", "--eval", "--print", "-", "-n", "--check", "-l"} & set(words[1:2]):
        return None
    return next((word for word in operands(words[1:3]) if "." in word or "/" in word), None)


def recognise(words: Words) -> Runner | None:
    """The check that a simple command is, if it is one."""
    name = program(words[0])
    if _INFORMATIVE.intersection(words[1:3]) or "--help" in words:
        return None
    if found := _from_table(name, words[1:]):
        return found
    if name == "node" and words[1:2] == ("--run",):
        return _task("npm", words[2:])
    if name in _TASK_RUNNERS:
        return _task(name, words[1:])
    if not (file := script(words)):
        return None
    arguments = words[words.index(file) + 1 :]
    return _from_table(program(file), arguments) or _project_script(file, arguments)


def _from_table(name: str, arguments: Words) -> Runner | None:
    first = next((word for word in operands(arguments, _VALUED) if not word.startswith("+")), "")
    for needs, kind in _RUNNERS.get(name, ()):
        is_flag = needs.startswith("-") or name == "xcodebuild"
        if not needs or (needs in arguments if is_flag else needs == first):
            if name in _INTERPRETERS and needs != "--test" and needs != arguments[0]:
                continue
            return _confined(f"{name} {needs}".strip(), kind, tuple(word for word in arguments if word != needs))
    return None


def _confined(runner: str, kind: CheckKind, arguments: Words) -> Runner:
    """The runner, with the paths and test names that its arguments give."""
    targets: list[str] = []
    filters = values(arguments, _FILTERS) if kind == "test" else []
    valued = _VALUED - {"-s"} if runner in ("pytest", "unittest") else _VALUED
    for word in operands(arguments, valued):
        file, _, test = word.partition("::")
        if word in _SUBCOMMANDS or word.isdigit() or word.startswith("+") or "=" in word:
            continue
        if _PROJECT_FILE.search(word):  # It stands for its folder and for all that it depends on.
            continue
        is_path = re.search(r"[./]", file) or paths.is_test(f"{file}/")
        if runner in ("unittest", "manage.py test") and "/" not in word and not word.endswith(".py"):
            targets.append("/".join(re.split(r"\.(?=[A-Z])", word)[0].split(".")))
        elif runner.startswith("cargo") or (kind == "test" and not is_path):
            filters.append(word)
        else:
            targets.append(re.sub(r"/?\.\.\.$|:\d+$", "", file) or ".")
            filters += [test] if test else []
    if runner.startswith("cargo"):
        filters += values(arguments, ("-p", "--package"))
    idle = bool(_NOTHING_RUN.intersection(arguments)) or "^$" in filters or (runner == "go test" and "-c" in arguments)
    idle = idle or bool(filters and values(arguments, ["-bench"]))
    if runner == "unittest":
        targets = [name for name in values(arguments, ("-p", "--pattern")) if "*" not in name] or targets
    excluded = values(arguments, _EXCLUSIONS) + [name for text in filters for name in re.findall(r"\bnot (\w+)", text)]
    filters = [text for text in filters if not text.startswith("not ")]
    folder = next(iter(values(arguments, _FOLDERS)), ".")
    idle = idle and kind == "test"
    return Runner(runner, kind, tuple(targets), tuple(filters), folder, runs_nothing=idle, excluded=tuple(excluded))


def _kind_of(name: str) -> CheckKind | None:
    words = set(text_words(name))
    if words & _NOT_CHECKS and not (words & {"lint"} and "fix" in words):
        return None
    if words & {"fmt", "format", "prettier"}:
        return "lint" if words & GENERAL else None
    return next((kind for kind, names in _TASK_KINDS if words & names), "test" if words & GENERAL else None)


def _task(name: str, arguments: Words) -> Runner | None:
    own = arguments[: arguments.index("--")] if "--" in arguments else arguments
    tasks = [
        w
        for w in operands(own, _VALUED - {"-s", "-r"} | {"-F"})
        if w not in ("run", "run-script", "task") and "=" not in w
    ]
    if name == "yarn" and tasks[:1] == ["workspace"]:
        return _task(name, ("--filter", *arguments[1:]))
    if name == "npm" and own[:1] == ("t",):
        return _task(name, ("test", *arguments[1:]))
    if name in ("mvn", "mvnw"):
        tasks = ["test" if task in ("verify", "package", "install") else task for task in tasks]
    if name in ("make", "gmake") and all(map(str.isdigit, tasks)):
        return None if "-n" in arguments else Runner(name, "build")
    if name == "pnpm" and tasks[:1] in (["exec"], ["node"]) and tasks[1:]:
        return recognise(unwrap(arguments[arguments.index(tasks[0]) + (tasks[0] == "exec") :]))
    if not tasks or tasks[0] in _NOT_TASKS or (name, *own[:1]) == ("npm", "ci"):
        return None
    if name in ("pnpm", "yarn", "bun", "pixi") and tasks[0] in _RUNNERS:
        return recognise(unwrap(arguments[arguments.index(tasks[0]) :]))
    candidates = tasks[:1] if name in ("npm", "pnpm", "yarn", "bun", "deno", "mise", "just") else tasks
    kinds = {task: kind for task in candidates if (kind := _kind_of(task)) and not re.search(r"[./]", task)}
    if not kinds:
        return None
    task = next((task for task, kind in kinds.items() if kind == "test"), next(iter(kinds)))
    rest = _confined(f"{name} {task}", kinds[task], tuple(w for w in arguments if w not in (*candidates, "run-script")))
    general = set(text_words(task)) <= GENERAL and name not in ("make", "gmake", "gradle", "gradlew")
    topics = _topics(task, kinds[task])
    idle = rest.runs_nothing or (name.startswith("gradle") and "test" in values(arguments, ["-x"]))
    return replace(rest, topics=topics, general=general, runs_nothing=idle)


def _topics(name: str, kind: CheckKind) -> tuple[str, ...]:
    return tuple(word for word in text_words(name) if word not in _FILLER) if kind == "test" else ()


def _project_script(file: str, arguments: Words) -> Runner | None:
    stem = posixpath.splitext(posixpath.basename(file))[0]
    if paths.is_test(file) and paths.language(file) and _kind_of(stem) == "test" and _topics(stem, "test"):
        return Runner(file.removeprefix("./"), "test", targets=(file,))
    kind = _kind_of(stem) or ("test" if file.endswith(".ci/run") else None)
    if kind is None:
        return None
    targets = tuple(word for word in operands(arguments) if re.search(r"/|\.[a-z]+$", word) and "://" not in word)
    return Runner(file.removeprefix("./"), kind, targets, topics=_topics(stem, kind) if stem != "run" else ())
