"""What names the person in a text that is to be shared: home folders and e-mail addresses."""

import re

_SLASH = r"(?:\\{1,8}/?|/)"  # also as JSON escapes it, however deeply nested
_NAME = r"[^\s/\\\"'`:;,<>|*?()\[\]{}$%]+"
_HOME = re.compile(
    rf"""(?:\b[A-Za-z]:|/mnt/[a-z]|(?<![\w.])/[a-z](?=/Users/))[\\/]++(?i:Users)[\\/]++{_NAME}
        (?:(?:\ {_NAME}){{1,2}}(?={_SLASH}))?
      | (?:(?<![\w.~\]}})])|(?<=\\[nrt])|(?<=\b[ab])|(?<=-[ILC]))(?:/var|/usr|/export)?\\?/(?:home|Users)\\?/{_NAME}
      | (?<![\w.~/\]}})])/root(?=/\.|/(?:go|src|code|work|projects?)/)""",
    re.VERBOSE,
)
_FLATTENED_HOME = re.compile(
    r"(?<=[/\\\s\"'])(?:[A-Za-z]-)?-(?:Users|home)-[A-Za-z0-9_]+"
)  # Claude Code's folder names
_ADDRESS = re.compile(
    r"(?:(?<![\w.+%\\-])|(?<=\\[nrt]))(?!git@)[\w.+%-]{1,64}@(?!\dx\.)(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,}\b(?!\()"
)


def without_people(text: str, address: str) -> str:
    if "home" in text or "sers" in text or "/root" in text:
        text = _FLATTENED_HOME.sub("~", _HOME.sub("~", text))
    return _ADDRESS.sub(address, text) if "@" in text else text
