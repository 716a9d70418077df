"""What a project is called, and which one a person means."""

import os
import re
from pathlib import Path

from sessionmem.errors import NotFoundError
from sessionmem.store.reader import Store
from sessionmem.terminal import folder_name
from sessionmem.text.decoding import as_text

_REMOTE = re.compile(r"(?:[a-z+]+://(?:[^/]*@)?([^/:]+)(?::\d+)?/|(?:[^/@]+@)?([^/:\\]{2,}):(?!//))/*(.+)", re.I)
_AGENT_WORKTREE = re.compile(r"[/\\](?:\.claude[/\\]worktrees|\.worktrees)[/\\].*")
_SECTION_URL = re.compile(r'^\s*\[remote "([^"]+)"\][^\[]*?^\s*url\s*=\s*(\S.*?)\s*$', re.M)


def of_remote(url: str) -> str:
    """`host/owner/name`, the same for every way to spell the remote, and without credentials."""
    url = url.strip().rstrip("/").removesuffix(".git")
    match = _REMOTE.fullmatch(url)
    return f"{match[1] or match[2]}/{match[3]}".lower() if match else url.removeprefix("file://")


def of_folder(cwd: str) -> str:
    return _AGENT_WORKTREE.sub("", cwd).rstrip("/\\") or cwd


def as_folder(text: str) -> str:
    """The text as the beginning of the paths inside that folder."""
    return os.path.expanduser(text).replace("\\", "/").rstrip("/") + "/"


def repository_at(folder: str) -> str | None:
    """The remote of the git repository that holds `folder`, or else its main checkout. Reads only git's own files."""
    try:
        if not (os.path.isabs(folder) and os.path.isdir(folder)) or folder.startswith(("\\\\", "//")):
            return None
        for top in (Path(folder), *Path(folder).parents):
            git = top / ".git"
            if git.is_file():  # A worktree or a submodule.
                git = top / as_text(git.read_bytes()).removeprefix("gitdir:").strip()
                if (git / "commondir").is_file():
                    git = (git / as_text((git / "commondir").read_bytes()).strip()).resolve()
            if (git / "config").is_file():
                remotes = dict(_SECTION_URL.findall(as_text((git / "config").read_bytes())))
                url = remotes.get("origin") or next(iter(remotes.values()), None)
                return of_remote(url) if url else str(git.parent if git.name == ".git" else top)
    except (OSError, ValueError):
        pass
    return None


def matching(known: list[tuple[str, str | None]], text: str) -> set[str]:
    """Those of the (project, working directory) pairs' projects that `text` names: by folder, remote or last names."""
    if found := {project for project, _ in known if project == text}:
        return found
    if text in (".", "..") or os.path.isabs(text) or text.startswith(("./", "../", ".\\", "~", "/")):
        folder = text if text.startswith("/") else os.path.abspath(os.path.expanduser(text))
        return _at_folder(known, folder.rstrip("/") or "/")
    name = "/" + of_remote(text).lower()
    if found := {project for project, _ in known if ("/" + project.lower().replace("\\", "/")).endswith(name)}:
        return found
    return {project for project, cwd in known if cwd and cwd.lower().replace("\\", "/").endswith(name)}


def _at_folder(known: list[tuple[str, str | None]], folder: str) -> set[str]:
    repository = repository_at(folder)
    found = {project for project, cwd in known if project in (repository, folder) or cwd == folder}
    # A folder inside a project belongs to it, but a session once run in the home folder claims nothing below.
    for parent in Path(folder).parents:
        if found or parent == Path.home() or parent == parent.parent:
            break
        found = {project for project, cwd in known if str(parent) in (project, cwd)}
        if repository:
            found = {project for project in found if repository_at(str(parent)) == repository}
    return found


def resolve(store: Store, text: str) -> set[str]:
    """The projects that `text` names; `.` is the current folder's. Raises `NotFoundError` when there is none."""
    known = store.projects()
    if found := matching(known, text):
        return found
    place = f"for {os.getcwd()}" if text == "." else f"named {text!r}"
    names = sorted({folder_name(project) or project for project, _ in known}, key=str.lower)
    hint = f"It has: {', '.join(names[:30])}{' …' if names[30:] else '.'}" if names else "Run `sessionmem ingest`."
    raise NotFoundError(f"The archive has no project {place}. {hint}")
