"""Numbers and names as a reader should see them."""

import math
import re
from collections.abc import Sequence

ALPHA = 0.05
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""Spell out control characters, so that text cannot steer a terminal or reorder a sentence.

    >>> print(printable("a\tb\x1b[31m"))
    a\tb\x1b[31m
    """
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(text))


def percent(share: float) -> str:
    """Write a proportion as a percentage.

    >>> percent(0.9792)
    '97.9%'
    """
    return f"{share:.1%}"


def p_text(p: float) -> str:
    """Write a p-value to three digits, or to more if rounding would carry it onto `ALPHA`.

    >>> p_text(1 / 1001), p_text(50 / 1001), p_text(0.05), p_text(1 / 100001), p_text(float("nan"))
    ('0.000999', '0.04995', '0.05', '0.00001', 'not tested')
    """
    if math.isnan(p):
        return "not tested"
    if p < 9e-6:
        return f"{p:.1e}"
    digits = 2 - math.floor(math.log10(p))
    while round(p, digits) == ALPHA != p:
        digits += 1
    return f"{p:.{digits}f}".rstrip("0").rstrip(".")


def counted(number: int, noun: str) -> str:
    """Write a number of things.

    >>> counted(1, "centre"), counted(1200, "centre")
    ('1 centre', '1,200 centres')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def position(place_mm: Sequence[float]) -> str:
    """Write coordinates.

    >>> position([-30.0, 12.25, -0.01])
    '(-30, 12.2, 0) mm'
    """
    return f"({', '.join(map(millimetres, place_mm))}) mm"


def millimetres(value: float) -> str:
    """Write one coordinate, to a tenth of a millimetre."""
    return f"{round(value, 1) + 0.0:g}"


def contrast(classes: Sequence[str], target: str) -> str:
    """Name what was decoded.

    >>> contrast(["face", "house"], "condition"), contrast(list("abcde"), "finger")
    ('“face” against “house”', '“finger” (5 classes)')
    """
    if len(classes) == 2:
        return " against ".join(map(quoted, classes))
    return f"{quoted(target)} ({len(classes)} classes)"


def shortened(name: str, length: int) -> str:
    """Cut the middle out of a long name, as names most often differ at one end.

    >>> shortened("left hand, finger 2", 11)
    'left …ger 2'
    """
    half = (length - 1) // 2
    return name if len(name) <= length else f"{name[:half]}…{name[-half:]}"


def quoted(name: str) -> str:
    """Set a name in a sentence."""
    return f"“{printable(shortened(name, 61))}”"


def label(name: object, length: int = 28) -> str:
    """Make a user's name fit to draw."""
    return shortened(printable(name), length)


def capital(text: str) -> str:
    """Begin with a capital, and leave the rest as it is."""
    return text[0].upper() + text[1:]
