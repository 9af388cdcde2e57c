"""The error for faults in the user's input, and the checks that many options share."""

from collections.abc import Iterable
from difflib import get_close_matches
from math import isfinite
from numbers import Integral, Real


class InputError(ValueError):
    """A fault in the user's input. The message gives the fault, the value seen and the fix."""


def listing(values: Iterable[object], limit: int = 12) -> str:
    """List values for a message.

    >>> listing(["a", 2, "c"], limit=2)
    "'a', '2' and 1 more"
    """
    names = [repr(str(value)) for value in values]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def unknown(kind: str, name: object, known: Iterable[object], where: str = "") -> InputError:
    """Make the error for a name that is not among the known ones, and suggest the nearest.

    >>> print(unknown("class", "Face", ["face", "house"], "column 'condition'"))
    There is no class 'Face' in column 'condition'. Did you mean 'face'? Choose from 'face', 'house'.
    """
    names = [str(value) for value in known]
    folded = {value.casefold(): value for value in names}
    nearest = get_close_matches(str(name).casefold(), folded, n=1)
    hint = f" Did you mean {folded[nearest[0]]!r}?" if nearest else ""
    place = f" in {where}" if where else ""
    return InputError(f"There is no {kind} {str(name)!r}{place}.{hint} Choose from {listing(names, 30)}.")


def whole_number(name: str, value: object, low: int, high: int | None = None) -> int:
    """Return an option's value if it is a whole number from low to high."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        number = int(value)
        if number >= low and (high is None or number <= high):
            return number
    span = f"of at least {low}" if high is None else f"from {low} to {high:,}"
    raise InputError(f"{name} is {value!r}. Give a whole number {span}.")


def positive_number(name: str, value: object) -> float:
    """Return an option's value if it is a finite number above zero."""
    if isinstance(value, Real) and not isinstance(value, bool) and isfinite(value) and float(value) > 0:
        return float(value)
    raise InputError(f"{name} is {value!r}. Give a number above 0.")
