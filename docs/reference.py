"""A MkDocs hook that fills api.md from the docstrings, and commands.md from the commands' help."""

import inspect
import re
import textwrap

import voxlight as vx
from voxlight.cli.app import app

# Each heading, and the starts of the modules under it. A name goes under the first that fits.
HEADINGS = {
    "Single units": ("recordings.units", "analyses.units"),
    "Retinotopy and spatial scale": ("analyses.scale",),
    "Groups": ("analyses.groups",),
    "Data": ("data", "io", "recordings"),
    "Analyses": ("analyses",),
    "Models and folds": ("models", "design"),
    "Studies and simulation": ("study", "simulate"),
    "Results": ("results",),
}
# What only the report calls, and the classes whose methods only the engine does.
FOR_REPORT = {"answer", "page", "samples_section", "sections", "summary"}
FOR_ENGINE = ("decide", "split", "hold_out")


def on_page_markdown(markdown, page, **_):
    write = {"api.md": _api, "commands.md": _commands}.get(page.file.src_uri)
    return f"# {page.title}\n\n{write()}" if write else markdown


def _api():
    things = {f"vx.{name}": getattr(vx, name) for name in sorted(vx.__all__, key=str.lower)}
    bases = {base for thing in things.values() for base in _bases(thing)} - set(things.values())
    things |= {base.__name__: base for base in sorted(bases, key=lambda base: base.__name__)}
    groups = {heading: [] for heading in sorted(HEADINGS)}
    for name, thing in things.items():
        home = thing.__module__.removeprefix("voxlight.")
        groups[next(key for key, starts in HEADINGS.items() if home.startswith(starts))].append(name)
    parts = []
    for heading, names in groups.items():
        links = ", ".join(f"[{name.removeprefix('vx.')}](#{name.replace('.', '').lower()})" for name in names)
        parts += [f"## {heading}", links, *(_entry(name, things[name]) for name in names)]
    return "\n\n".join(parts)


def _bases(thing):
    return [base for base in getattr(thing, "__mro__", ())[1:] if base.__module__.startswith("voxlight.")]


def _entry(name, thing):
    is_made = not thing.__module__.startswith("voxlight.results") or inspect.isfunction(thing)
    parts = [f"### {name}", _signature(name, thing) if is_made and thing is not vx.InputError else "", _prose(thing)]
    parts += [f"It also has what [{base.__name__}](#{base.__name__.lower()}) has." for base in _bases(thing)]
    if inspect.isclass(thing) and not any(hasattr(thing, key) for key in FOR_ENGINE):
        for key in _members(thing):
            member, title = getattr(thing, key), f"{thing.__name__}.{key}"
            parts += [f"#### {title}", _signature(title, member) if callable(member) else "", _prose(member)]
    return "\n\n".join(parts)


def _members(kind):
    for key, member in vars(kind).items():
        is_code = inspect.isroutine(member) or isinstance(member, property)
        is_ours = not getattr(member, "__module__", "").startswith("sklearn")
        if is_code and is_ours and member.__doc__ and not key.startswith("_") and key not in FOR_REPORT:
            yield key


def _signature(name, function):
    parameters = inspect.signature(function).parameters.values()
    shown = [each.replace(annotation=each.empty) for each in parameters if not re.match("self$|_", each.name)]
    lines = textwrap.fill(f"{name}{inspect.Signature(shown)}", 110, subsequent_indent="    ", break_on_hyphens=False)
    return f"```python\n{lines}\n```"


def _prose(thing):
    """Turn a docstring in NumPy's style into Markdown."""
    start, *rest = re.split(r"(?m)^(\w+)\n-+\n", inspect.getdoc(thing))
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title not in ("Examples", "Notes"):
            body = re.sub(r"(?m)^(\S.*?)(?: : (.*))?$(?=(\n )?)", _item, body)
        start += f"\n**{title}**\n\n{body}"
    return re.sub(r"(?m)^>>> .*(\n.+)*", "```pycon\n\\g<0>\n```", start)


def _item(line):
    name, kind, has_text = line.groups()
    return f"- `{name}`{f' ({kind})' if kind else ''}{':' if has_text else ''}"


def _commands():
    """List a group of options that several commands share only under the first."""
    first, parts = {}, []
    for entry in app.generate_docs().replace("sub-<id>", "`sub-<id>`").split("\n## voxlight ")[1:]:
        name = entry.split()[0]
        start, *groups = re.split(r"(?m)^(?=\*\*.+\*\*:$)", entry)
        parts.append(f"## {start}")
        for group in map(str.strip, groups):
            owner = first.setdefault(group, name)
            parts.append(group if owner == name else f"{group.splitlines()[0]} as for [{owner}](#{owner}).")
    return "\n\n".join(parts)
