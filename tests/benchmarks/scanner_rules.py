"""Made-up secrets drawn from the rules of a scanner: a settings file of Gitleaks or of Betterleaks."""

import re
import string
import tomllib
import zlib
from re import _parser

_PRINTABLE = string.ascii_letters + string.digits + string.punctuation + " \n"
_CATEGORIES = {"CATEGORY_DIGIT": r"\d", "CATEGORY_WORD": r"\w", "CATEGORY_SPACE": r"\s", "CATEGORY_NOT_SPACE": r"\S"}
_GO = {"[[:alnum:]]": "[A-Za-z0-9]", r"\z": r"\Z", "(?i)": ""}
# Many rules want a vendor's name, any few characters, and a sign. Drawn at random, that is no text that anyone writes.
_REST_OF_NAME = re.compile(r"\(\?:\[ \\t\\w\.-\]\{0,20\}\)\[\\s'\"\]\{0,3\}")
_SIGN = r"""(?:=|>|:{1,3}=|\|\||:|=>|\?=|,)[\x60'"\s=]{0,5}"""
_SIGNS = """(?:=|: | = "|": ")"""
_SORTS = re.compile(r"\b(?:(?:api|access|client|secret)-)?(?:key|token|secret|password)\b")


def is_held_out(name):
    """A third of the rules. Masking is written without reading these, or their results."""
    return zlib.crc32(name.encode()) % 3 == 0


def samples(path, random, each):
    """A rule's name, a text that the rule matches, and the secret in it.

    Rules for ids, and those that only assist another, are left out: what they find is no secret.
    """
    for rule in tomllib.loads(path.read_text(encoding="utf-8"))["rules"]:
        if "regex" not in rule or rule.get("skipReport") or re.search(r"-id\b", rule["id"]):
            continue
        sort = _SORTS.search(rule["id"])
        source = _REST_OF_NAME.sub("_" + (sort[0] if sort else "key").replace("-", "_"), rule["regex"])
        source = source.replace(_SIGN, _SIGNS).replace("(?s:.{0,24}?)", ": ")
        source = re.sub(r"\(\?:\.\|\[\\n\\r\]\)\{0,\d+\}\?(\\b)?", "[ ]", source)
        for go, python in _GO.items():
            source = source.replace(go, python)
        tree, original = _parser.parse(source), _compiled(rule["regex"])
        for _ in range(each):
            for _ in range(20):
                text = _draw(tree, random, fold=random.random() < 0.5 and "(?i" in rule["regex"])
                if match := original.search(text):
                    groups = (match.groupdict().get("password"), *match.groups(), match[0])
                    yield rule["id"], text, next((group for group in groups if len(group or "") >= 8), match[0])
                    break


def _compiled(source):
    flags = re.IGNORECASE if "(?i)" in source else 0
    for go, python in _GO.items():
        source = source.replace(go, python)
    return re.compile(source, flags | re.ASCII)


def _draw(tree, random, fold):
    return "".join(_part(str(kind), value, random, fold) for kind, value in tree)


def _part(kind, value, random, fold):
    if kind == "LITERAL":
        return chr(value)
    if kind in ("IN", "ANY", "NOT_LITERAL"):
        return random.choice(_alphabet(value, fold) if kind == "IN" else string.ascii_letters)
    if kind == "BRANCH":
        return _draw(random.choice(value[1]), random, fold)
    if kind == "SUBPATTERN":
        return _draw(value[3], random, fold)
    if kind.endswith("_REPEAT"):
        least, most, item = value
        times = least if kind == "MIN_REPEAT" else random.randint(least, min(most, least + 40))
        text = "".join(_draw(item, random, fold) for _ in range(times))
        return " " * max(least, 1) if text.isspace() else text
    return ""


def _alphabet(items, fold):
    found = set()
    for kind, value in items:
        if str(kind) == "CATEGORY":
            found.update(re.findall(_CATEGORIES[str(value)], _PRINTABLE))
        elif str(kind) != "NEGATE":
            found.update(map(chr, range(value[0], value[1] + 1) if str(kind) == "RANGE" else [value]))
    if str(items[0][0]) == "NEGATE":
        return sorted(set(_PRINTABLE) - found)
    if {"a", "="} <= found:  # In base64 it only pads.
        found.remove("=")
    return sorted(found | {letter.upper() for letter in found if fold and "z" in found})
