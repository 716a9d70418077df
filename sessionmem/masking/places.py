"""Secrets that are known by where they stand: in a URL, after a flag, in a cookie, or in a private key's block."""

import re

from sessionmem.masking.values import Rule, Span, is_placeholder, is_random, pattern

_URL = pattern(
    rb"""[^\s/:@"'`]{0,200}+:(?P<password>[^\s/"'`]{3,200})@(?![\s"'`])
      | (?P<random>[\w-]{20,200}+):?@
      | (?:hooks\.(?:slack|zapier)\.com/[a-z]+|(?:\w{1,9}\.)?discord(?:app)?\.com/api/webhooks
          |[\w-]{1,63}+\.webhook\.office\.com/webhookb2)/([\w/@-]{30,}+)
      | api\.telegram\.org/bot(\d++:[\w-]{30,}+)"""
)
_SIGNATURE = re.compile(rb"(?P<random>[\w%+/-]{20,}+)")
_PAIR = re.compile(rb"""\\?["'][^\n"']{1,100}+["'],[ ]?\\?["']([^\s"'\\]{4,200}+)\\?["']\)""")
_COOKIES = re.compile(rb"""\\?["']?:[ \\"']{0,4}+(?:[\w.-]{1,60}+=[\w%+/=.|~-]{0,4096}+(?:;[ ]?)?){1,20}+""")
_COOKIE = re.compile(rb"=([\w%+/=.|~-]{16,}+)")

# The words of one command, up to a flag, and the flag's argument.
_SPACE = rb"(?:[ \t]|\\\r?\n){1,80}+"
_WORD = rb"""(?:[^\s|;&"'\\]{1,400}+|\\(?!\r?\n)|"[^"\n]{0,400}+"|'[^'\n]{0,400}+'){1,12}+"""
_UP_TO = rb"%b(?:%b%b){0,24}?" % (_SPACE, _WORD, _SPACE)
_ARGUMENT = (
    rb"""\\?["']?+([^\s"'\\]{3,200}+(?=\\?["'])|(?<=["'])[^\n"'\\]{3,200}+(?=\\?["'])"""
    rb"""|(?!-)[!#-%*-:=?-\[\]-_a-{}~]{3,200}+)"""
)
_USER = rb"""(?:-[A-Za-z]{0,3}u ?|--(?:proxy-)?user[ =])\\?["']?+"""
_CURL = re.compile(rb"""%b%b(?:[^\s:"']{0,100}+:%b|(?P<random>[\w-]{16,200}+):)""" % (_UP_TO, _USER, _ARGUMENT))
# To mysql, `-p NAME` names a database.
_ATTACHED_P = re.compile(rb"[a-z.-]{0,8}+" + _UP_TO + rb"-p(?!\d{2,5}[\s:])" + _ARGUMENT)
_P = re.compile(_UP_TO + rb"-[pP] " + _ARGUMENT)
_A = re.compile(_UP_TO + rb"-a " + _ARGUMENT)
_FIRST_P = re.compile(rb" -p ?" + _ARGUMENT)

_MARK = b"-----"
_DASHES = re.compile(rb"----")
# Lines of base64, and between them whatever a tool adds: numbers, the signs of a diff, quotes or a file's name.
_LINES = re.compile(rb".{0,200}?([A-Za-z0-9+/=]{32,}+(?:.{1,160}?[A-Za-z0-9+/=]{32,}+)*+)", re.DOTALL)
_LAST_LINE = re.compile(rb".{0,160}(?:[A-Za-z0-9+/]{4}|=)(?=[\"',+ ]{0,4}+(?:\r?\n|\\+[nr]|\s*+\Z))", re.DOTALL)
_LONGEST_BLOCK = 1 << 14


def _value(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    span = match.span(match.lastindex or 0)
    value = data[span[0] : span[1]]
    return [] if is_placeholder(value) or (match.lastgroup == "random" and not is_random(value)) else [span]


def _cookies(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    return [found.span(1) for found in _COOKIE.finditer(data, *match.span()) if is_random(found[1])]


def _private_key(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    """The base64 after a block's first line, or before its last: `head` and `tail` show only one of them."""
    end = match.end()
    stop = data.rfind(b"-----END ", max(start - 30, 0), start)
    if stop >= 0:
        first = max(data.rfind(_MARK, max(stop - _LONGEST_BLOCK, 0), stop), stop - _LONGEST_BLOCK, 0)
        found = _LINES.match(data[first:stop][::-1])
        span = found and (stop - found.end(1), stop - found.start(1))
    else:
        stop = data.find(_MARK, end, end + _LONGEST_BLOCK)
        found = _LINES.match(data, end, stop if stop >= 0 else end + _LONGEST_BLOCK)
        span = found and found.span(1)
    if not span or not is_random(data[span[0] : span[1]]):
        return []
    last = _LAST_LINE.match(data, span[1], stop) if data.startswith(b"-----END ", stop) else None
    return [(span[0], last.end() if last else span[1])]


RULES: dict[str, Rule] = {
    "://": (_URL, _value),
    **dict.fromkeys(("?sig=", "&sig=", "signature="), (_SIGNATURE, _value)),
    **dict.fromkeys(("auth=(", "basicauth("), (_PAIR, _value)),
    "curl": (_CURL, _value),
    **dict.fromkeys(("mysql", "mariadb"), (_ATTACHED_P, _value)),
    **dict.fromkeys(("docker login", "podman login", "registry login", "az login", "oc login"), (_P, _value)),
    **dict.fromkeys(("mongosh", "mongodump", "mongorestore", "sqlcmd"), (_P, _value)),
    "sshpass": (_FIRST_P, _value),
    "redis-cli": (_A, _value),
    "cookie": (_COOKIES, _cookies),
    **dict.fromkeys(("private key-", "private key block-"), (_DASHES, _private_key)),
}
