"""The messages of linters and compilers, which name a place in the code."""

import re
from collections.abc import Sequence

from stallwatch.batch.recap.errors.error import Error, quoted
from stallwatch.batch.recap.messages import kind_of_diagnostic

_FILE = r"[^\s:(]{1,200}\.\w{1,6}"
_DIAGNOSTIC = re.compile(
    rf"(?:vet: |e: )?{_FILE}(?::\d{{1,7}}:\d{{1,4}}(?::| -)|\(\d{{1,7}},\d{{1,4}}\):|:\[\d{{1,7}},\d{{1,4}}\]"
    rf"|:\d{{1,7}}:(?= (?:fatal )?error)|:\d{{1,7}}:(?= \S.{{0,400}} \([a-z]{{3,30}}\)$))"
    r" (?:(?:fatal )?error(?:: | (?=[A-Z]{2}\d)))?(?P<message>\S.*)"
)
_ESLINT = re.compile(r" {1,8}\d{1,7}:\d{1,4} {1,8}error {1,8}(?P<message>\S.{0,300}?) {2,200}(?P<rule>[@\w/-]{1,80})$")
_POINTED_AT = re.compile(r"(?:error(?:\[(?P<code>\w{1,9})\])?: |(?=[A-Z]{1,4}\d{3,4} ))(?P<message>\S.*)")
_POINTER = re.compile(rf" {{0,9}}--> {_FILE}:\d")  # Rust's and ruff's place, on the next line
_RULE_AFTER = re.compile(r" [(\[](?P<rule>[a-z][a-z\d-]{2,40})[)\]]$")
_CODE_BEFORE = re.compile(r"(?P<rule>[A-Z]{1,4}\d{3,5}):? (?:\[\*\] )?")
_PART_OF_RULE = re.compile(r"(?P<part>[\w-]{3,40}): ")
_RULE_COUNT = re.compile(r"\* (?P<rule>[a-z]{3,30}): \d{1,6}$")  # golangci-lint's summary, which `tail` leaves
_NO_ERROR = re.compile(r"(?i:warning|note|info|help)\b|too many errors|: #")
_OF_THE_COMPILER = "typecheck"


def diagnostics(lines: Sequence[str]) -> list[Error]:
    errors = []
    counted_rules = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if found := _DIAGNOSTIC.match(line):
            if not _NO_ERROR.match(found["message"]):
                errors.append(_diagnostic(found["message"]))
        elif found := _ESLINT.match(line):
            errors.append(_finding(found["rule"], found["message"]))
        elif _POINTER.match(following) and (found := _POINTED_AT.match(line)):
            code = found["code"]
            errors.append(_coded(code, found["message"]) if code else _diagnostic(found["message"]))
        elif found := _RULE_COUNT.match(line):
            counted_rules.append(found["rule"])
    shown = {error.label.partition(" ")[0] for error in errors} | {_OF_THE_COMPILER}
    return errors + [_finding(rule, "") for rule in counted_rules if rule not in shown]


def _diagnostic(message: str) -> Error:
    message = message.removesuffix(f" ({_OF_THE_COMPILER})")
    if after := _RULE_AFTER.search(message):
        message = message[: after.start()].rstrip()
        part = _PART_OF_RULE.match(message)  # some linters are collections of rules
        if part:
            return _finding(f"{after['rule']} {part['part']}", message[part.end() :])
        return _finding(after["rule"], message)
    if before := _CODE_BEFORE.match(message):
        is_of_a_compiler = before["rule"].startswith(("TS", "CS"))
        return (_coded if is_of_a_compiler else _finding)(before["rule"], message[before.end() :])
    return Error("compile", kind_of_diagnostic(message), quoted(message))


def _finding(rule: str, message: str) -> Error:
    return Error("lint", f"rule {rule}", quoted(message), rule)


def _coded(code: str, message: str) -> Error:
    return Error("compile", f"code {code}", quoted(message), code)
