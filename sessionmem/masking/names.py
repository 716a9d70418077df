"""Secrets that are known by a name beside them, in settings, code, markup, a command line or a sentence.

There is a name, a link and a value. The surer the name and the link are, the less random the value has to be.
"""

import re
from enum import IntEnum

from sessionmem.masking.values import (
    TOKEN_BYTES,
    Rule,
    Span,
    has_digit,
    is_hex,
    is_placeholder,
    is_random,
    is_wordy,
    pattern,
)

# Quotes, emphasis and tags, also as JSON, HTML and URLs spell them.
_MARKS = rb"""[ \t"'`*\\\])]++ | &(?:quot|\#34|\#39); | %2[02] | \xe2\x80[\x98-\x9d] | <!\[CDATA\[
    | </[\w:.-]{1,40}+>\s{0,40}+(?=<) | </[\w:.-]{1,40}+>
    | <(?:b|i|em|strong|code|pre|span|t[dh]|dd|string|value)\b[^<>\n]{0,80}+>"""
_VALUE_FIELD = rb"""(?:value|default|content)\\?["']?[ ]?[:=] | (?:-b|--body|--value)[ =]"""
_VERB = rb"is|was|are|to|be|ist|est?"
_LINK = pattern(
    rb"""s?+(?-i:(?![a-z]))(?P<rest>[\w-]{0,24}+)
    (?! [\w;-] | \.[^.]  # Most cues end here: in code, or in prose with no digit ahead.
      | [ ](?!(?:for|of|on|in|at|or|%(verb)b)\s)[a-z]{1,11}+(?=[\s.,;)])(?![^\n\d]{0,80}+\d) )
    (?P<link>
      (?: (?:[ ](?:for|of|on|in|at)(?:[ ][\w.@'/-]{1,40}+){1,5}? | [ ]\([\w ]{1,30}+\)  # "for the new host"
            | (?P<far>(?:,?[ ](?!(?:%(verb)b)\s)[a-z']{1,12}+){1,6}?))  # "that you need"
          (?=[ ](?:%(verb)b)\b|:) | (?:[ ][a-z]{1,12}+="[^"\n]{0,40}+"){1,3}+(?=>) )?+
      (?:%(marks)b){0,10}+
      (?: (?: (?P<sign>
                  (?::[ ]?&?\w{3,9}+[ ]?)?[:?]?=[=>]{0,2}+(?:[ ]\((?=\r?\n))?  # also `: str =`
                | :(?:-|[ ][|>]-?(?=\r?\n))?+ | >(?!@) | \|\| | \?\? | %%3[ad]
                | \xef\xbc\x9a | \xe6\x98\xaf | \xe3\x81\xaf  # the colon and "is" of Chinese and Japanese
                | (?:(?:\r?\n|\\n)[ \t\d+\xe2\x86\x92-]{0,40}+|,[ \\"']{0,4}+)?(?:%(field)b) )
            | (?<=[ '])(?P<verb>%(verb)b|s)(?:[ ](?:now|still|just|set[ ]to))?(?::|(?=\s))
            | \| | ->?(?=[ ]) | \.{2,60}+ | \xe2(?:\x94\x82|\x86\x92|\x80[\x93\x94])  # a rule, an arrow or a dash
            | (?:[,(]|(?<=[ ])or\b)(?=[ ]?(?:default=|b)?\\?["']) )
          (?:%(marks)b | %(field)b | [bfru@](?=["'])){0,10}+
      )?+
      (?:(?(verb)|(?<![\w=]))(?P<below>(?:\r?\n(?:```\w{0,12}+|[ \t>]{1,80}+)?+){1,3}+)["'`]?+)?+
      (?P<scheme>(?:bearer|basic|token|bot|key|apikey|oauth|ssws)[ ])?+
    )(?=[^\s(]{6}|(?<=["'`]))"""
    % {b"marks": _MARKS, b"field": _VALUE_FIELD, b"verb": _VERB}
)
_LONGEST = 256  # characters of a value that are judged
_COMMIT = 40  # characters of its hash
_CHARACTER = rb"[\w!#-%*+./:=?@^~-]"
_PART_OF_A_NAME = rb"[A-Z]?[a-z]{2,14}+|[A-Z]{2,14}+(?![a-z])|[A-Z][a-z](?=[A-Z][a-z]{3})|[_.:?-]"
_NOT_A_NAME = rb"(?![=:]|(?:%b){1,40}+(?!%b))" % (_PART_OF_A_NAME, _CHARACTER)
_KEY = re.compile(rb"%b%b{12,%d}+(?![(\[{])" % (_NOT_A_NAME, _CHARACTER, _LONGEST))
_KEY_TAIL = re.compile(_CHARACTER + b"*+")
_PASSWORD = re.compile(
    rb"""(?<=["'`])[^\s"'`\\][^\n"'`\\]{5,256}+(?=\\{0,7}["'`])
       | (?![=:&])(?:%b|\xc3[\x80-\xbf]|[&;,](?![\w ]{0,40}=)(?=[\w!@#$%%])){6,256}+(?![(\[{])"""
    % _CHARACTER,
    re.VERBOSE,
)
_AFTER_A_VALUE = b".:?*"
_QUOTES = (b'"', b"'", b"`")

_BEFORE_SECRET_KEYS = (
    *(b"api", b"access", b"secret", b"private", b"auth", b"account", b"master", b"signing", b"encryption"),
    *(b"license", b"app", b"application", b"service", b"role", b"subscription", b"admin"),
)
_BEFORE_HARMLESS = {
    b"token": (b"page", b"next", b"continuation", b"sync", b"csrf", b"idempotency", b"cancel", b"cancellation"),
    b"key": (
        *(b"cache", b"primary", b"foreign", b"sort", b"partition", b"object", b"idempotency"),
        *(b"public", b"pub", b"publishable", b"site", b"host"),
    ),
}
_NAMES_IN_CODE = (b"key", b"token", b"secret", b"credentials")  # as in `key: Ed25519PrivateKey`
# The rest of a name that is about a secret, as in `token_id`.
_HARMLESS_REST = re.compile(
    rb""".*(?i:id|name|path|file|dir|ur[il]|endpoint|type|hash|sha\d*|digest|fingerprint|prefix|address|ref|arn
                     |version|_at|time|user|domain|host|pattern|regex)s?$""",
    re.VERBOSE,
)
_NAME_AFTERWARDS = pattern(rb"(?:[a-z]{2,12}[ ]){0,2}?(?:(password|passphrase)|(?:api_?)?key|token|secret)\b")
_WORD_REVERSED = re.compile(rb"""[`"'*]*+([!#-&(-_a-~]{6,}+)""")
_PIN = pattern(rb"(?:(?:code|number)[ ])?(?:is:?|was)[ ](\d{4,8})\b(?![.-]\d)")


class _Link(IntEnum):
    BESIDE = 0  # a space, a comma, a dash, some words or the end of a line
    ASSIGNS = 1  # a sign, a tag, a verb, or the space after a flag
    SETS = 2  # `NAME=` or `--name=`, after which no code or prose can follow


def _key(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    if not (match["link"] and (found := _KEY.match(data, match.end()))):
        return []
    name, value = data[start : match.start()].lower(), found[0].rstrip(_AFTER_A_VALUE)
    before = data[max(start - 16, 0) : start].lower().rstrip(b" _.-")
    if before.endswith(_BEFORE_HARMLESS.get(name, ())) and not (before.endswith(b"primary") and value.endswith(b"=")):
        return []  # Azure's primary key, in base64, is a secret.
    if _HARMLESS_REST.match(data, *match.span("rest")) or is_placeholder(value):
        return []
    if value.lower().endswith(_NAMES_IN_CODE) and not match["link"].endswith(_QUOTES):
        return []
    is_sure = not match["rest"] and name != b"auth" and (name != b"key" or before.endswith(_BEFORE_SECRET_KEYS))
    is_assigned = name == b"bearer" or _link(match, data, start) >= _Link.ASSIGNS
    if is_sure and is_assigned:
        is_secret = is_random(value) or (len(value) >= 16 and not is_wordy(value) and not value.isdigit())
    elif len(value) < 16 or not is_random(value):
        is_secret = False
    elif is_hex(value) and (match["below"] or match["far"]):  # So far off, it may be a commit or an id.
        is_secret = bool(match["sign"] or match["verb"]) and len(value) != _COMMIT and b"-" not in value
    elif is_hex(value):
        is_bare_id = b"-" in value and not data[start - 1 : start].strip(b" \t\n\"'")  # `key: UUID`
        is_secret = is_sure or (is_assigned and not is_bare_id)
    else:
        is_secret = True
    if is_secret and len(found[0]) == _LONGEST:
        value = (_KEY_TAIL.match(data, found.start()) or found)[0]
    return [(found.start(), found.start() + len(value))] if is_secret else []


def _password(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    if not (match["link"] and (found := _PASSWORD.match(data, match.end()))):
        return []
    if data[start - 1 : start] == b"1":  # the program 1Password
        return []
    link, is_quoted = _link(match, data, start), match["link"].endswith(_QUOTES)
    value = found[0] if is_quoted else found[0].rstrip(_AFTER_A_VALUE)
    if match["rest"]:
        is_secret = not _HARMLESS_REST.match(data, *match.span("rest")) and is_random(value) and b" " not in value
    elif link is _Link.SETS:
        is_secret = True
    elif b" " in value:  # In code, that is a label or a message.
        is_secret = bool(match["verb"] and not match["far"]) or data[start : match.start()].lower() == b"passphrase"
    elif link is _Link.ASSIGNS and is_quoted:
        is_secret = has_digit(value) or not is_wordy(value) or (value.isalpha() and b"pass" not in value.lower())
    elif link is _Link.ASSIGNS:
        is_secret = not is_wordy(value) or (has_digit(value) and b"." not in value and not value.endswith(b"ed"))
    else:
        is_secret = _is_like_a_password(value)
    is_secret = is_secret and len(value) >= 6 and not is_placeholder(value)
    return [(found.start(), found.start() + len(value))] if is_secret else []


def _short_password(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    """Tests pass, and `PWD` is a folder. So these names must be assigned to, and in prose a likely password."""
    name, before = data[start : match.start()], data[start - 1 : start]
    is_in_a_word = before.isalpha() and data[start : start + 1].islower()
    if is_in_a_word or match["rest"] or _link(match, data, start) is _Link.BESIDE:
        return []
    is_prose = not before.strip() and match["link"] != b"="
    if (name.lower() == b"pass" and match["verb"]) or (name == b"PASS" and is_prose):
        return []
    spans = [(a, b) for a, b in _password(data, start, match) if data[a] not in b"/~"]
    is_quoted = match["link"].endswith(_QUOTES)
    return [(a, b) for a, b in spans if not is_prose or (has_digit if is_quoted else _is_like_a_password)(data[a:b])]


def _secret(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    """It is a key, but a setting may hold one that a person thought of."""
    if data[start - 1 : match.start() + 1] == b"[secret]":
        return []
    is_setting = _link(match, data, start) is _Link.SETS
    return _key(data, start, match) or (_password(data, start, match) if is_setting else [])


def _named_afterwards(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    """As in "use … as the password"."""
    if not (found := _WORD_REVERSED.match(data[max(start - _LONGEST, 0) : start][::-1])):
        return []
    value = found[1][::-1]
    is_secret = has_digit(value) if match[1] else len(value) >= 16 and is_random(value)
    return [(start - found.end(1), start - found.start(1))] if is_secret and not is_placeholder(value) else []


def _pin(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    return [match.span(1)]


def _is_like_a_password(value: bytes) -> bool:
    """Whether it is one even where little points to it: random, or a word with digits such as `Summer2024!`."""
    word = value.rstrip(b"!#$%&*@")
    return has_digit(value) and len(value) >= 8 and (is_random(value) or (word.isalnum() and word[:1].isalpha()))


def _link(match: re.Match[bytes], data: bytes, start: int) -> _Link:
    if match["below"] or match["far"]:
        return _Link.BESIDE
    before = data[max(start - 40, 0) : start]
    name = before[len(before.rstrip(TOKEN_BYTES)) :] + data[start : match.end("rest")]
    link, is_flag = match["link"].strip(b"\"'\\"), name.startswith(b"--")
    if link == b"=" and (is_flag or name.isupper()):
        return _Link.SETS
    is_assigned = is_flag or match["sign"] or match["verb"] or match["scheme"] or b"</" in link
    return _Link.ASSIGNS if is_assigned else _Link.BESIDE


RULES: dict[str, Rule] = {
    **dict.fromkeys(("key", "token", "credential", "creds", "authorization", "auth", "bearer", "_pat"), (_LINK, _key)),
    **dict.fromkeys(
        ("password", "passwd", "passphrase", "passcode", "storepass", "passwort", "mot de passe"), (_LINK, _password)
    ),
    **dict.fromkeys(
        ("contraseña", "senha", "пароль", "密码", "パスワード", "비밀번호", "wachtwoord", "identified by"),
        (_LINK, _password),
    ),
    **dict.fromkeys(("pass", "pwd", "pw"), (_LINK, _short_password)),
    **dict.fromkeys(
        (" is the ", " is my ", " is your ", " as the ", " as my ", " as your "), (_NAME_AFTERWARDS, _named_afterwards)
    ),
    "secret": (_LINK, _secret),
    " pin ": (_PIN, _pin),
}
