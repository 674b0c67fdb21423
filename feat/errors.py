"""The errors for bad input and for an unusable machine, and help with wording them."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the thing, the cause and the way out."""


class MachineError(InputError):
    """This machine cannot do what was asked, as when its GPU fails. The same job may run on another."""


def did_you_mean(name: object, valid: Iterable[object]) -> str:
    """A sentence that offers the nearest valid name, with a leading space; empty if none is near."""
    by_lower_case = {str(option).lower(): str(option) for option in valid}
    nearest = get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]!r}?" if nearest else ""
