"""Hiding secrets in everything that is derived from the log.

All text passes through here, so nothing scans it with a large pattern: a search for a literal locates the few places
that could hold a secret, and a pattern is tried only there.
"""

import re
import string
from collections.abc import Callable, Iterator
from typing import Any

MASK = "[secret]"

_TOKEN_BYTES = (string.ascii_letters + string.digits + "_-").encode()
_SHAPES = bytes(ord("a") if byte in _TOKEN_BYTES else ord(" ") for byte in range(256))
_LONG_RUN = b"a" * 20

# Keys that announce themselves. Each starts at, or shortly before, a run of 20 token characters.
_KNOWN = re.compile(
    rb"""(?:
      sk-(?:proj|svcacct|admin|ant|or|lf)-[\w-]{20,} | sk-(?=[A-Za-z]*\d)[A-Za-z0-9]{20,}
    | [sr]k_(?:live|test)_[A-Za-z0-9]{16,} | whsec_[A-Za-z0-9+/=]{24,}
    | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,} | gl(?:pat|rt|dt|ptt|oas)-[\w-]{20,}
    | (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b | AIza[\w-]{35} | GOCSPX-[\w-]{24,} | ya29\.[\w.-]{30,}
    | xox[abeoprs]-[\w-]{15,} | xapp-\d-[\w-]{20,}
    | hf_[A-Za-z]{34}\b
    | (?:npm|hf|gsk|r8|sbp|dop_v1|doo_v1|shp(?:at|ss|ca|pa)|lin_api|ntn|secret|glsa|pscale_(?:tkn|pw)|nfp|figd)_
      (?=[A-Za-z_-]*\d)[A-Za-z0-9][\w-]{29,}
    | (?:xai|pplx|tvly|nvapi|tskey-\w+|xkeysib|PMAK)-(?=[A-Za-z-]*\d)[\w-]{30,}
    | pypi-Ag[\w-]{40,} | dckr_pat_[\w-]{24,} | dapi[0-9a-f]{32} | ATATT[\w=-]{40,} | sntry[su]_[\w+/=]{40,}
    | sq0(?:atp|csp)-[\w-]{22,} | hv[sb]\.[\w-]{24,} | SG\.[\w-]{20,}\.[\w-]{40,} | AGE-SECRET-KEY-1[0-9A-Z]{50,}
    | \d{8,10}:AA[\w-]{33} | eyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10,}
    )""",
    re.VERBOSE,
)

# A secret's name, then its value, in the lower-cased text. Each pattern begins with a literal, which `re` finds fast.
_ASSIGNS = rb"""(?:_base)?\\?["']?[ \t]*(?::=|=>|:-|[=:])[ \t]*"""
_VALUE = rb"""(?=(\\?["'])?([^\s"'`\\,;&<>(){}\[\]]{6,}+)(?![(\[{\w]))"""
_NAMED = [
    re.compile(name + _VALUE)
    for name in (
        rb"ke(?:y|n(?<=token))(?:%b|(?:(?<=-key)|(?<=-token)) )" % _ASSIGNS,
        rb"cret(?<=secret)(?:%b|(?<=-secret) )" % _ASSIGNS,
        rb"pass(?:w(?:or)?d|phrase)(?:%b|(?<=-password) )" % _ASSIGNS,
        rb"b(?:earer|asic) ",
    )
]
_SECRET_KEY = re.compile(
    rb"(?:api|access|secret|private|auth|account|master|signing|encryption|license|app|service|role)[ _.-]?$"
)
_HARMLESS_TOKEN = re.compile(rb"(?:page|next|continuation|sync|csrf|idempotency|cancel\w*)[_-]?$")
_PLACEHOLDER = re.compile(rb"^[$%*~.@]|example|your|placeholder|changeme|redacted|dummy|xxxx|\*\*\*|\.\.\.|://", re.I)
_WORDS = re.compile(rb"(?:[_./:=-]*(?:[A-Z]?[a-z]{2,}|[A-Z]{2,}(?![a-z])|[A-Za-z](?=[_./-]))++\d{0,3}+)++[_./:?!-]*")
_URL_PASSWORD = re.compile(rb"://[^\s/:@\"'`]*:([^\s/@\"'`]{3,})@")
_WEBHOOK = re.compile(rb"://(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/([\w/-]{30,})")
_PRIVATE_KEY = re.compile(
    rb"-----(?:(?<=private key-----)|(?<=private key block-----))(?=((?:[\w+/=\s:,]|\\+[nr]|-(?!----)){40,}))"
)
_STOCK_PASSWORDS = {b"password", b"passwd", b"pass", b"secret", b"token", b"pwd", b"x-oauth-basic"}
EMAIL = "[email]"

_SLASH = r"(?:\\{1,8}/?|/)"  # also as JSON escapes it, however deeply nested
_NAME = r"[^\s/\\\"'`:;,<>|*?()\[\]{}$%]+"
_HOME = re.compile(
    rf"""(?:\b[A-Za-z]:|/mnt/[a-z]|(?<![\w.])/[a-z](?=/Users/)){_SLASH}+(?i:Users){_SLASH}+{_NAME}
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


def mask(text: str) -> str:
    """The text with each secret replaced by `MASK`."""
    data = text.encode("ascii", "replace")  # One byte for each character, so positions carry over.
    lower = data.lower()
    spans = [*_known_keys(data), *_named_values(data, lower), *_embedded(data, lower)]
    if not spans:
        return text
    parts, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            parts += [text[position:start], MASK]
        position = max(position, end)
    return "".join(parts) + text[position:]


def _positions(data: bytes, needle: bytes) -> Iterator[int]:
    position = data.find(needle)
    while position >= 0:
        yield position
        position = data.find(needle, position + len(needle))


def _known_keys(data: bytes) -> Iterator[tuple[int, int]]:
    shapes = data.translate(_SHAPES) + b" "
    start = shapes.find(_LONG_RUN)
    while start >= 0:
        end = shapes.find(b" ", start)
        # A key starts with the run, or with a short part before a dot or colon; either may follow an escape like `\n`.
        dotted = start and data[start - 1] in b".:"
        for position in (start, shapes.rfind(b" ", 0, start - 1) + 1) if dotted else (start,):
            escaped = position and data[position - 1] == ord("\\")
            if match := _KNOWN.match(data, position) or (escaped and _KNOWN.match(data, position + 1)):
                yield match.span()
        start = shapes.find(_LONG_RUN, end)


def _named_values(data: bytes, lower: bytes) -> Iterator[tuple[int, int]]:
    for pattern in _NAMED:
        for match in pattern.finditer(lower):
            if _is_secret(match, lower[max(match.start() - 18, 0) : match.start()], data[slice(*match.span(2))]):
                yield match.span(2)


def _is_secret(match: re.Match[bytes], before: bytes, value: bytes) -> bool:
    """Whether a value beside a secret's name is a literal secret, rather than code, prose or a placeholder."""
    name = match[0]
    if _PLACEHOLDER.search(value) or value.lower() in _STOCK_PASSWORDS:
        return False
    if name.startswith(b"key") and not _SECRET_KEY.search(before):
        return False
    if name.startswith(b"ken") and _HARMLESS_TOKEN.search(before.removesuffix(b"to")):
        return False
    if name == b"basic " and b"authorization" not in before:
        return False
    wordy = bool(_WORDS.fullmatch(value))
    if name.startswith(b"pass"):
        in_settings = name.endswith(b"=") and b"." not in value
        has_digit = any(byte in b"0123456789" for byte in value)
        return has_digit and (bool(match[1]) or in_settings or not wordy or b"." not in value)
    return len(value) >= 16 and not wordy and not value.isdigit()


def _embedded(data: bytes, lower: bytes) -> Iterator[tuple[int, int]]:
    for position in _positions(data, b"://"):
        match = _URL_PASSWORD.match(data, position) or _WEBHOOK.match(data, position)
        if match and not _PLACEHOLDER.search(match[1]) and match[1].lower() not in _STOCK_PASSWORDS:
            yield match.span(1)
    for match in _PRIVATE_KEY.finditer(lower):
        yield match.span(1)


def anonymous(text: str) -> str:
    """The text with secrets masked, home folders as `~`, and e-mail addresses as `EMAIL`."""
    text = mask(text)
    if "home" in text or "sers" in text or "/root" in text:
        text = _FLATTENED_HOME.sub("~", _HOME.sub("~", text))
    return _ADDRESS.sub(EMAIL, text) if "@" in text else text


def cleaned(value: Any, clean: Callable[[str], str]) -> Any:
    """A JSON value with `clean` applied to every string in it."""
    if isinstance(value, str):
        return clean(value)
    if isinstance(value, dict):
        return {clean(name): cleaned(item, clean) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [cleaned(item, clean) for item in value]
    return value
