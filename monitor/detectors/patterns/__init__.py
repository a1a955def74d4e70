"""Regular expressions over atoms. `grep` and the `pattern` alert share them."""

from typing import Annotated

from pydantic import AfterValidator, Field

from stallwatch.monitor.detectors.patterns.automaton import Pattern, Search, compiled
from stallwatch.monitor.errors import UserError

__all__ = ["NamedPatterns", "Pattern", "Search"]


def _checked(text: str) -> str:
    """Gives pydantic only the cause, since the error of a setting has its own opening."""
    try:
        compiled(text)
    except UserError as error:
        raise ValueError(str(error).removeprefix("The pattern is wrong").lstrip(": ").rstrip(".")) from None
    return text


NamedPatterns = dict[Annotated[str, Field(pattern=r"^[\w-]{1,60}$")], Annotated[str, AfterValidator(_checked)]]
"""The table `patterns` of the settings."""
