"""Replaces secrets in text by keyed placeholders, so that equal secrets stay equal.

Time is linear in the text: each repeat below is bounded, ends a match that is kept, or stops at the next candidate.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

TYPE_CHECKING = False  # importing `typing` would slow a hook call that spools
if TYPE_CHECKING:
    from typing import Any

IDS = ("id", "session", "parent", "root", "call_id", "reply", "child", "spawned_by")
"""Fields of an event that are never redacted: under two keys, one event sent twice would get two ids."""
OWN_PREFIX = "swt_"  # of the tokens and keys that stallwatch makes

_PLACEHOLDER = r"(\[secret:[0-9a-f]{12}\])"
_RUNS = bytes(chr(c).isalnum() or chr(c) in "_-." for c in range(256))
_SHORTEST = b"\1" * 20  # no vendor's token is shorter, and few other runs of these characters are as long
_GLANCE = 120  # a value is judged by this many characters, so that refusing one takes constant time
_ROUNDS = 6  # real text settles in two; what has not settled by then is replaced whole

# (prefixes, what is before, what follows). A token lasts to the end of its run, since vendors lengthen them.
_WORD = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2})|(?<=[0-9\[]m))"  # also after \n, %3D or a colour code
_MIXED = r"(?=[\w-]{0,40}[A-Z])"  # tells a key from a hyphenated name
_VENDORS = (
    ("sk-ant-", "", rf"[a-z]{{3,5}}\d\d-[\w-]{{20}}|{_MIXED}[\w-]{{20}}"),  # Anthropic
    ("sk-proj- sk-svcacct- sk-admin-", "", _MIXED + r"[\w-]{32}"),  # OpenAI
    ("sk-", _WORD, rf"(?:[a-z0-9]{{1,8}}-){{0,2}}[A-Za-z0-9]{{20}}|{_MIXED}[\w-]{{32}}"),  # its old keys, its imitators
    ("AKIA ASIA ABIA ACCA", _WORD, r"[A-Z0-9]{16}(?![A-Za-z0-9])"),  # AWS
    ("ghp_ gho_ ghu_ ghs_ ghr_ github_pat_", "", r"\w{36}"),  # GitHub
    ("glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glagent-", "", r"[\w-]{20}"),  # GitLab
    ("xoxb- xoxp- xoxa- xoxr- xoxs- xoxc- xoxe- xapp-", "", r"\d[\w-]{18}"),  # Slack
    ("AIza GOCSPX- ya29.", _WORD, r"[\w.-]{28}"),  # Google
    ("sk_live_ sk_test_ rk_live_ rk_test_ whsec_", "", r"[A-Za-z0-9]{20}"),  # Stripe
    ("hf_ npm_ gsk_ xai- pplx- r8_", _WORD, r"[A-Za-z0-9]{34}"),  # Hugging Face, npm, Groq, xAI, Perplexity, Replicate
    (f"{OWN_PREFIX} agent-", "", r"[0-9a-f]{48}"),  # our own
    ("pypi-AgE", "", r"[\w-]{50}"),  # PyPI
    ("SG.", "", r"[\w-]{22}\.[\w-]{43}"),  # SendGrid
    ("dop_v1_ doo_v1_ shpat_ shpss_ dapi", "", r"[0-9a-f]{32}"),  # DigitalOcean, Shopify, Databricks
    ("dckr_pat_ glsa_ lin_api_ hvs. AGE-SECRET-KEY-", "", _MIXED + r"[\w-]{24}"),  # Docker, Grafana, Linear, Vault, age
    ("eyJ", _WORD, r"(?:(?![-_m]eyJ)[\w-]){8,}+\.[\w-]{2,}+\."),  # JWT
)
_FORMATS = {p: f"{before}{re.escape(p)}(?:{rest})" for row, before, rest in _VENDORS for p in row.split()}
_PREFIXES = "|".join(map(re.escape, _FORMATS))

# (literal, what follows), matched in lower case, with `?` for all that is not ASCII. The group is the secret.
_GAP = (  # between a key's lines: grep's file names, quotes, comment marks, escapes, line numbers and their arrows
    r"(?:(?:\n|\\n)[\w./-]{1,200}?[:-]\d{1,6}[:-]|[\s\"',>#*|:?+/-]|\\{1,8}[nrt\"]|\d{1,6}(?![a-z0-9+/=]))"
)
_B64 = r"(?:[a-z0-9+/=]|\\/)"
_PEM = (
    rf"[a-z0-9 ]{{0,20}}private key(?: block)?-----(?:{_GAP}|(?:proc-type|dek-info|version|comment):[^\n\\]{{0,80}})"
    rf"{{0,200}}+({_B64}{{16,}}+(?:{_GAP}{{1,80}}+{_B64}{{16,}}+)*+"  # a short line counts if it is plainly the last
    rf"(?:(?:{_GAP}{{1,80}}+{_B64}{{1,15}}+){{1,2}}?(?={_GAP}{{0,80}}?-----end)|{_GAP}{{1,80}}+[a-z0-9+/]{{2,15}}=+)?)"
)
_USER = r"[^\s:/\"'\\]{0,256}+:(?![$<{*\[]|%[s(]|\.\.)"  # its password is not a variable or a blank to fill in
_PASSWORD = r"(?![$<{\[])([^\s\"'`\\]{4,})"
_PASSWORD_FLAG = r"(?<!\S)-p ?\\?[\"']?" + _PASSWORD
_MYSQL = (  # the user tells a client's call from `find /var/lib/mysql -print`, and digits alone are the port of -P
    r"(?=[^\n|;&]{0,200}? (?:-u(?!ser |id )|--user))[^\n|;&]{0,200}? -p\\?[\"']?"
    r"(?![\d:]{1,11}(?![^\s\"'\\]))" + _PASSWORD
)
_CONTEXTS = (
    ("-----begin ", _PEM),
    ("://", _USER + r"([^\s/\"\\]{1,512})@"),
    ("://", r"(?=[a-z_-]{0,40}\d)([\w-]{20,255})@"),  # a token in the user's place
    ("://", r"(?:hooks\.slack\.com/[a-z]{1,9}|discord(?:app)?\.com/api/webhooks)/([\w/-]{30,})"),
    ("bearer ", r"(?=[a-z_.~+/-]{0,40}\d)([\w.~+/-]{15,}[\w~+/-]=*)"),
    ("cookie: ", r"([\w.-]{1,80}+=(?![$<{])[^\n\"'`\\]{8,})"),
    ("curl ", rf"(?:(?!curl )[^\n|]|(?<=\\)\n)*?(?<!\S)(?:-u ?|--user[ =])\\?[\"']?{_USER}([^\s\"'`\\]+)"),
    ("docker login ", r"[^\n|;&]{0,200}?" + _PASSWORD_FLAG),
    ("sshpass ", _PASSWORD_FLAG),
    ("mysql", _MYSQL),
    ("mariadb", _MYSQL),
)

# An assignment is a name that holds one of these words and that _is_secret accepts, a separator and a value.
_WORDS = ("pass", "pwd", "secret", "token", "key", "auth", "credential", "sig")
_LABEL = (
    r"(?:word|wd|phrase|orization|_base|-data|s)?+((?:\\*+[\"']\]?)?"
    r"(?:,?\s{1,40}\"?value\"?)?(?:: ?str(?:ing)?)?[ \t]*+(?::=|=>|[:=])| )[ \t]*+"  # also Kubernetes's name and value
)
_NAME = (
    r"(?:pass(?:word|wd|phrase)|[a-z]_pwd|(?:db|mysql|pg|redis|smtp|mail|admin|user|root)_?pass|secret|authorization"
    r"|(?:^|_)(?:credentials?|cookie)|(?:^|basic)_auth|secret_key_base|token"
    r"|(?:api|access|secret|private|signing|encryption|master|license|account|auth|app|subscription)_?key)$"
)
# These names, and a name with only a space after it, are as often about something else, so the value must look random.
_WEAK_NAME = r"(?:[A-Z\d]_KEY|^auth|^sig|[-_]key[-_]data)$"
_RANDOM = r"\\?[\"']?[\w+/%-]{0,60}?(?=[A-Za-z]{0,13}\d)[A-Za-z\d]{14}"
_NOT_NAME = r"(?:page|next|continuation|sync|cancellation|(?:^|_)(?:max|per|start|end|stop|[be]os|pad|unk))_?token$"
_VALUE = (
    r"(?P<quote>\"\"\"|'''|[bf]?+(?P<mark>\\{0,7}[\"'`]))?(?P<scheme>(?i:bearer|basic|token|bot) +)?(?P<value>(?(quote)"
    r"(?:(?!(?P=mark)|(?P=quote)|\\n)(?:\\.|[^\n]))*+|(?:[^\s\"'`\\,;&]|[,;&](?![\s&\"'\\]|[\w -]{1,40}[=:]|$))*+))"
)
_NOT_VALUE = (  # a variable, template, path, mask, constant or type, or the code after a closing quote
    r"[\s,;:)=\[{<]|--|\$(?:[A-Z_]\w*|[a-z_]+)(?![\w$])|%[\w(]\w*[%)]|%s|\+[a-z]{2}[A-Za-z_.]*(?![\w/+=])|[~.]+/|/[a-z]+/"
    r"|.*(?:\$[{(]|\{[\w.]*\}|\.\.\.|…|\*\*\*)|\w+://|\W*$|(?:[A-Z]+_)+(?:KEY|TOKEN|SECRET|PASSWORD)$"
    r"|(?i:true|false|null|none|undefined|string|bytes|bool|boolean|number|required|optional|redacted|include"
    r"|write|read|bearer|basic|token)\W*$"
)
_CODE = r"\W*[A-Za-z_]+(?:\d{1,3}[A-Za-z_]*)?(?:[?!]?\.[A-Za-z_]|::|->|[(\[{<])|.{0,6}$|(?:\W*+[A-Za-z_]++)+\W*$"


@cache
def _re(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)  # on first use, since a hook process meets few of the patterns


@lru_cache(maxsize=1024)
def _is_secret(name: str) -> bool:
    name = name.lower().replace("-", "_")
    return _re(_NAME).search(name) is not None and not _re(_NOT_NAME).search(name)


@lru_cache(maxsize=1024)
def _is_weak(name: str) -> bool:
    return _re(_WEAK_NAME).search(name) is not None


def _is_literal(name: str, separator: str, found: re.Match[str]) -> bool:
    """Whether what is assigned to a secret's name is the secret itself, and not code or prose about it."""
    value, password = found["value"], "pass" in name.lower()
    if len(value) < 4 or value == name or _re(_NOT_VALUE).match(value):
        return False
    if " " in value:
        return password and "pass" not in value.lower()
    if name.lower().endswith("token") and _re(r"#|[A-Za-z]{,12}$").match(value):  # a lexer's token
        return False
    if found["quote"] or found["scheme"]:
        return True
    if name.startswith("--"):  # but not the "--password option", or the "--api-key API_KEY" of a usage line
        return separator == "=" or not _re(r"(?:[A-Z_]+|[a-z]{,6}|argument)\W*$").match(value)
    if name.isupper() and separator == "=":  # the environment
        return not _re(r"[a-z_.]+[(\[]").match(value)
    if not _re(_CODE).match(value) or _re(r"(?=.*[a-z])(?:[a-z]*[A-Z]){8}[A-Za-z]*$").match(value):
        return True
    # A bare word is a variable in code, but the password itself where it ends a line of YAML or of settings.
    ends_line = found.string[found.end() : found.end() + 1] in "\r\n"
    return password and ends_line and separator in ("=", ": ") and value.isalpha() and value.islower()


def _assigned(text: str, lower: str, word: str) -> Iterator[tuple[int, int]]:
    done = 0
    for label in _re(word + _LABEL).finditer(lower):
        before, spaced = text[max(0, label.start(1) - 40) : label.start(1)], label[1] == " "
        is_random = _re(_RANDOM).match(text, label.end())
        if label.start() < done or (spaced and "--" not in before and not is_random):
            continue
        name = _re(r"\\[nrt]|[^\w-]").split(before)[-1]
        is_weak = is_random and not spaced and _is_weak(name)
        if not (_is_secret(name) or is_weak) or (spaced and not (name.startswith("--") or is_random)):
            continue
        glance = _re(_VALUE).match(text, label.end(), label.end() + _GLANCE)
        if glance and _is_literal(name, text[label.start(1) : label.end()], glance):
            found = _re(_VALUE).match(text, label.end()) or glance
            done = found.end()
            yield found.start("value"), done if found["quote"] else found.start() + len(found[0].rstrip(")]}"))


def _spans(text: str) -> Iterator[tuple[int, int]]:
    plain = text.encode("ascii", "replace")  # a byte a character: offsets carry over, and all is several times as fast
    runs, end = plain.translate(_RUNS) + b"\0", 0
    while (start := runs.find(_SHORTEST, end)) >= 0:
        end = runs.find(0, start)
        while found := _re(_PREFIXES).search(text, start, end):
            start = found.start() + 1
            if _re(_FORMATS[found[0]]).match(text, found.start(), end):
                yield found.start(), start + len(text[start:end].rstrip("."))
                break
    lower = plain.lower().decode()
    for literal, rest in _CONTEXTS:
        if literal in lower:
            yield from (found.span(1) for found in _re(literal + rest).finditer(lower))
    for word in _WORDS:
        if word in lower:
            yield from _assigned(text, lower, word)


class Redactor:
    """Replaces each secret by 12 hex digits of its keyed hash. What is replaced never depends on the key.

    >>> without_digests(Redactor(b"key").text("DB_PASSWORD=hunter2 ./serve --token $TOKEN"))
    'DB_PASSWORD=[secret] ./serve --token $TOKEN'
    """

    def __init__(self, key: bytes) -> None:
        self._key = hashlib.blake2b(key).digest()  # BLAKE2 takes keys of at most 64 bytes

    def text(self, text: str) -> str:
        """Redact free text. Patterns never see a placeholder, so its digits cannot sway them."""
        if "[secret:" not in text:
            return self._redact(text, _ROUNDS)
        parts = _re(_PLACEHOLDER).split(text)
        parts[::2] = [self._redact(part, _ROUNDS) for part in parts[::2]]
        return "".join(parts)

    def field(self, name: str, value: str) -> str:
        """Redact a string value of a JSON object: all of it, if its name says that it is a secret."""
        is_weak = _is_weak(name[-40:]) and _re(_RANDOM).match(value)
        if value and (is_weak or _is_secret(name[-40:])) and not _re(_PLACEHOLDER).fullmatch(value):
            return self._placeholder(value)
        return self.text(value)

    def _redact(self, text: str, rounds: int) -> str:
        if len(text) < 8 or not (spans := sorted(_spans(text))):
            return text
        if not rounds:
            return self._placeholder(text)
        merged = [spans[0]]
        for start, end in spans[1:]:
            if start < merged[-1][1]:
                merged[-1] = merged[-1][0], max(end, merged[-1][1])
            else:
                merged.append((start, end))
        parts: list[str] = []
        done = 0
        for start, end in merged:  # what is left is searched again, as a second call would, so that one finds nothing
            parts += self._redact(text[done:start], rounds - 1), self._placeholder(text[start:end])
            done = end
        return "".join(parts) + self._redact(text[done:], rounds - 1)

    def _placeholder(self, secret: str) -> str:
        digest = hashlib.blake2b(secret.encode("utf-8", "surrogatepass"), key=self._key, digest_size=6)
        return f"[secret:{digest.hexdigest()}]"


def scrub(name: str, value: Any, field: Callable[[str, str], str]) -> Any:
    """A JSON value with `field` applied to each of its keys, and to each string with the name that it stands under."""
    if isinstance(value, dict):
        return {field("", key): scrub(name_of(key, value), item, field) for key, item in value.items()}
    if isinstance(value, list):
        return [scrub(own, item, field) for own, item in named_items(name, value)]
    return field(name, value) if isinstance(value, str) else value


def name_of(key: str, fields: dict[str, Any]) -> str:
    """In `{"name": "API_KEY", "value": …}` the value goes by that name."""
    name = fields.get("name") or fields.get("key") if key == "value" else None
    return name if isinstance(name, str) else key


def named_items(name: str, items: list[Any]) -> Iterator[tuple[str, Any]]:
    """In `["--token", …]` an item goes by the flag before it."""
    flag = None
    for item in items:
        is_flag = isinstance(item, str) and item.startswith("--")
        yield name if is_flag else flag or name, item
        flag = item if is_flag and "=" not in item else None


def without_digests(text: str) -> str:
    """Turn each placeholder into `[secret]`, for text that must read the same under any key."""
    return _re(_PLACEHOLDER).sub("[secret]", text) if "[secret:" in text else text
