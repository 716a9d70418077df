"""Keys that announce themselves: by a prefix that is known, or by any prefix before a long random body."""

import re
from functools import cache

from sessionmem.masking.values import TOKEN_BYTES, Rule, Span, is_mixed, is_placeholder, is_random

_SHAPES = bytes(ord("a") if byte in TOKEN_BYTES else ord(" ") for byte in range(256))
_LONG_RUN, _BREAK = b"a" * 24, ord(" ")
_REACH = 48  # how far a key begins from the start of its long run, either way

# Most long runs are a name in code, a hash or a UUID.
_PLAIN = re.compile(
    rb"""(?: (?:[a-z]{0,14}+[_-])*+[a-z]{0,14}+ | (?<![.:~])[0-9a-f-]++
           | (?: [A-Z]?[a-z]{2,14}+(?![a-z]) | [A-Z]{1,4}(?=[A-Z][a-z]{3}) | [_-]
               | (?:[A-Z]{1,14}+|\d{1,10}+)(?![A-Za-z\d]) | \d{1,2}+(?=[A-Z][a-z]{3}) ){1,64}+
         )(?![\w-])""",
    re.VERBOSE,
)
# A key begins a word, or follows an escape such as `\n` or `%20`, or what is left of a colour code.
_START = re.compile(rb"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[%=][0-9A-F]{2})|(?<=\dm)|(?<=\\u00[0-9a-f]{2}))\w")
_KNOWN = rb"""
      sk-(?:proj|svcacct|admin|ant|or|lf)-[\w-]{20,} | [sr]k_(?:live|test|prod)_[A-Za-z0-9+/=]{10,}
    | whsec_[A-Za-z0-9+/=]{24,} | gh[pousr]_[A-Za-z0-9]{30,} | github_pat_\w{40,}
    | gl(?:pat|rt|dt|ft|ptt|oas|cbt|imt|soat|ffct|agent)-[\w-]{20,}(?:\.\w+)* | GR1348941[\w-]{20,}
    | ABSK[A-Za-z0-9+/=]{100,}
    | AIza[\w-]{35} | GOCSPX-[\w-]{24,} | ya29\.[\w.-]{30,} | AQ\.Ab[\w-]{40,} | [\w~.]{3}\dQ~[\w~.-]{31,}
    | xox[abceoprs]-[\w-]{15,} | xoxd-[\w%+/=-]{40,} | xapp-\d-[\w-]{20,} | (?:hf|api_org)_[A-Za-z]{34}\b
    | pypi-Ag[\w-]{40,} | dapi[0-9a-f]{32} | ATAT[\w=-]{40,} | sntry[su]_[\w+/=]{40,} | AKCp[A-Za-z0-9]{60,}
    | sq0(?:atp|csp)-[\w-]{22,} | hv[sbr]\.[\w-]{24,} | SG\.[\w-]{20,}\.[\w-]{40,} | AGE-SECRET-KEY-1[0-9A-Z]{50,}
    | \d{8,10}:AA[\w-]{33} | eyJ[\w-]{10,}+(?:\.[\w-]{10,}+){2,4} | eyJrIjoi[A-Za-z0-9+/=]{40,}
    | A3-[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5} | API-[A-Z0-9]{26,} | LTAI[A-Za-z0-9]{20}\b | EZ[AT]K[A-Za-z0-9]{54}
    | EAAA[\w-]{22,} | EAA[A-Za-z0-9]{90,} | s\.(?![a-z]{3,}[A-Z][a-z]{2})(?=\w*\d)[A-Za-z0-9]{24}\b
    | pat[A-Za-z0-9]{14}\.[0-9a-f]{64} | [ps]at\.[\w-]{22}\.[0-9a-f]{24}\.\w{20}
    | dt0c01\.\w{24}\.\w{64} | v1\.0-[0-9a-f]{24}-[0-9a-f]{146} | 100[01]\.[0-9a-f]{32}\.[0-9a-f]{32}
    | sha256~[\w-]{43} | AstraCS:[\w:]{20,} | SWM(?:TKN|KEY)-1-[\w+/-]{40,} | fm[12][ar]?_[\w=,/+-]{100,}
    | (?:cmVmd|cnvca)[\w-]{50,} | b3BlbnNzaC1rZXktdjE[\w+/=]+ | dp\.(?:pt|st|ct|sa)\.[\w.]{40,}
    | (?:dckr_[op]at|pscale_(?:tkn|pw|oauth))_[\w.=-]{16,} | tskey-[a-z]+-[\w-]{20,}
"""
# Any other prefix, of up to four short parts. A body that could be a hash needs a prefix that speaks of a key.
_PREFIXED = re.compile(
    rb"((?:[A-Za-z][A-Za-z0-9]{0,11}+[_.-]){1,4}?)(?!(?:[a-z]{1,12}|[A-Z]{1,12}|v\d)[_./-])([\w+/-]{20,200}+)"
)
_OF_A_KEY = re.compile(
    rb"""(?:^|[_.-])(?:c?sk[_-] | key-$ | (?:[ar]k|pat|oat|api|apikey|key|token|secret|sec|live|test|production)[_.])
      | ^(?:npm|gsk|r8|sbp|do[opr]_v1|shp(?:at|ss|ca|pa)|ntn|glsa|nfp|figd|lsv2|re|rdme|zpka|sq[apu]|rubygems|sgp
           |shippo|bkua|unkey|ucat|vtwn|prf|polar|os_v2|ion|pnu|aik|dvc)_
      | ^(?:xai|pplx|tvly|nvapi|xkeysib|pmak|pul|fc|nr(?:ak|ii|js)|hrku|flwseck\w*|p8e|dnkey|fio|gcntfy)-""",
    re.VERBOSE,
)
_OF_AN_ID = re.compile(
    rb"""(?:^|[_.-])(?:sha\d*|md5|ids?|uuid|hash|etag|nonce|p[ku]b?|public)[_.-]
      | ^(?:call|toolu|srvtoolu|msg|req|resp|chatcmpl|file|user|org|session|thread|run|cs|dpl|prj|pvt[a-z]*)[_-]""",
    re.VERBOSE,
)
_AWS = re.compile(rb"[A-Z0-9]{16}(?![A-Za-z0-9])(?:[,:\t ]{1,8}+[A-Za-z0-9+/]{40}(?![\w+/]))?")  # an id and its secret
_STRETCH = re.compile(rb"[A-Za-z0-9]{14,}")
_LONG_BODY = 30
_TAIL = re.compile(rb"[\w+/-]*+(?:\.(?=[\w+/-]{0,15}[A-Z\d])[\w+/-]++)*+(?:={1,2}(?![\w\"']\w))?")
_PATH_PART = frozenset(b"/+")


def find(data: bytes) -> list[Span]:
    """Each key holds a run of 24 token characters, and begins in it or shortly before."""
    spans: list[Span] = []
    shapes = data.translate(_SHAPES) + b" "
    start = shapes.find(_LONG_RUN)
    while start >= 0:
        end = shapes.find(_BREAK, start)
        if not _PLAIN.match(data, start) and (span := _key_at(data, start, end)):
            spans.append(span)
            end = span[1]
        start = shapes.find(_LONG_RUN, end)
    return spans


def _key_at(data: bytes, start: int, end: int) -> Span | None:
    """The key that holds some of this run."""
    first = max(start - _REACH, 0) if start and data[start - 1] in b".:~+/=" else start
    places = [found.start() for found in _START.finditer(data, first, min(end, start + 2 * _REACH))]
    for place in places:
        if (known := _known().match(data, place)) and known.end() > start:
            return known.span()
    for place in places:
        if (found := _PREFIXED.match(data, place)) and found.end() > start:
            prefix, body = found[1].lower(), found[2]
            if _OF_AN_ID.search(prefix):
                return None
            if _is_body(body, prefix, in_path=place > 0 and data[place - 1] in _PATH_PART):
                return place, (_TAIL.match(data, found.end()) or found).end()
    return None


@cache
def _known() -> re.Pattern[bytes]:
    """It is slow to compile, and a short text seldom needs it."""
    return re.compile(_KNOWN, re.VERBOSE)


def _is_body(body: bytes, prefix: bytes, *, in_path: bool) -> bool:
    if _OF_A_KEY.search(prefix):
        return is_random(body) and not is_placeholder(body)
    if len(body) < _LONG_BODY or in_path:
        return False
    return any(is_mixed(part) and is_random(part) for part in _STRETCH.findall(body, 0, 2 * _REACH)) and is_random(body)


def _aws_key(data: bytes, start: int, match: re.Match[bytes]) -> list[Span]:
    is_key = data[start : start + 4].isupper() and not data[max(start - 2, 0) : start].isalpha()
    return [(start, match.end())] if is_key else []


RULES: dict[str, Rule] = dict.fromkeys(("akia", "asia", "abia", "acca"), (_AWS, _aws_key))  # shorter than a long run
