"""Measure the false-positive rate and the power of every test of significance, as in docs/calibration.md.

    python benchmarks/calibrate.py [WORD...] [--sets 1000]

A word picks the cases that have it in their name, such as `groups` or `decoding.blocks`. A default whose rate looks
high is measured again on twice as many fresh data sets, and both rates are shown. The exit status is 1 if the second
is also further above its level than sampling allows.
"""

import argparse
import logging
import sys

from calibration import Absent, all_cases
from joblib import Parallel, delayed
from printing import MISSED, header, held, row

SUSPECT, CONFIRMED = 0.025, 0.005
NULL, PLANTED, AGAIN = range(3)


def measure(name, n_sets):
    """Give a case's rows, each with whether it holds its level."""
    logging.getLogger("voxlight").setLevel(logging.ERROR)
    case = all_cases()[name]
    try:
        null = case.rates(n_sets, NULL)
    except Absent as reason:
        return [((case.data, f"Skipped: {reason}", "", ""), True)]
    power = case.rates(n_sets // 5, PLANTED, planted=True) if case.effect else {}
    suspects = [test for test, rate in null.items() if rate.is_default and rate.is_high(SUSPECT)]
    again, rows = case.rates(2 * n_sets, AGAIN) if suspects else {}, []
    for test, rate in null.items():
        shown = f"{rate}, then {again[test]}" if test in suspects else str(rate)
        found = f"{power[test].share:.2f}" if test in power else ""
        cells = "" if rows else case.data, test if rate.is_default else f"*{test}*", shown, found
        rows.append((cells, test not in suspects or not again[test].is_high(CONFIRMED)))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--sets", type=int, default=1000, help="null data sets; a fifth as many have an effect")
    asked = parser.parse_args()
    names = [name for name in all_cases() if any(word in name for word in asked.words or [""])]
    if not names:
        parser.error(f"no case has that word. The cases are {', '.join(all_cases())}")
    header("Data; planted effect", "Test", "Rate", "Power")
    each = Parallel(-1, return_as="generator")(delayed(measure)(name, asked.sets) for name in names)
    for name, rows in zip(names, each, strict=True):
        for (data, test, rate, power), met in rows:
            row(data, test, held(f"{name}: {test}", rate, met), power)
    return "Above their level:\n" + "\n".join(MISSED) if MISSED else 0


if __name__ == "__main__":
    sys.exit(main())
