"""Printing measurements as Markdown, each against its target."""

MISSED = []


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def spell(seconds):
    unit, size = next(pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1] or pair[0] == "µs")
    return f"{float(f'{seconds / size:.3g}'):,g} {unit}"


def held(name, text, met):
    if not met:
        MISSED.append(name)
    return text if met else f"{text} MISSED"


def ratio(name, value, target):
    return held(name, f"{float(f'{value:.3g}'):,g}× ({target:,g}×)", value >= target)
