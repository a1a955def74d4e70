"""The tests that a run says have failed."""

import re
from collections.abc import Iterator, Sequence

from stallwatch.batch.recap.errors.error import Error, quoted

_FAILED_TEST = re.compile(
    r"--- FAIL: (\w{1,200})"  # Go
    r"|FAILED (\S{1,200}::[\w:]{1,200})|(\S{1,200}\.py::[\w:]{1,200})\S{0,200} FAILED"  # pytest
    r"|(?:FAIL|ERROR): (\w{1,200} \((?!unittest\.loader)[\w.]{1,200}\))"  # unittest
    r"|test (\S{1,200}) \.\.\. FAILED"  # Cargo
    r"| {0,4}● (.{1,200} › .{1,200})"  # Jest
    r"|(\w{1,200}\([\w.]{1,200}\)) .{0,60}<<< FAILURE"  # Maven
)


def failed_tests(lines: Sequence[str]) -> Iterator[Error]:
    for line in lines:
        if found := _FAILED_TEST.match(line):
            name = quoted(next(filter(None, found.groups())))
            yield Error("test", f"test {name}", f"The test {name} fails")
