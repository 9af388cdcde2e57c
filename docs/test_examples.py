"""Run the examples of each page in order, in one folder and one namespace: `pytest docs -k groups` for one page.

Every fenced python or sh block is run. A comment on the line before a block changes that:

    <!-- not run: the reason -->
    <!-- file: study.toml -->      writes the block to that file

conftest.py has the files and names that a page starts with.
"""

import functools
import inspect
import os
import re
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import voxlight as vx
from voxlight.cli import main

DOCS = Path(__file__).parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
# The examples run with at most so many of each, to be quick.
MOST = {
    "n_permutations": 24,
    "n_pattern_permutations": 24,
    "n_random": 4,
    "n_resamples": 200,
    "n_scans": 2,
    "n_sets": 20,
}
# Bash expands each statement, and reports the arguments of voxlight, which then runs in this process.
SHELL = r"""set -eu; shopt -s failglob; exec 3>&1 1>&2
voxlight() { printf '%s\0' "$@" >&3; printf '\1' >&3; }
pip() { echo "Mark a block that installs packages as not run."; exit 1; }
"""


def _capped(function):
    parameters = inspect.signature(function).parameters

    @functools.wraps(function)
    def call(*arguments, **options):
        for name in MOST.keys() & parameters:
            wanted = options.get(name, parameters[name].default)
            options[name] = MOST[name] if wanted is None else min(wanted, MOST[name])
        return function(*arguments, **options)

    return call


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    for name in vx.__all__:
        if inspect.isfunction(function := getattr(vx, name)):
            monkeypatch.setitem(vars(vx), name, _capped(function))


def _statements(script):
    statement = ""
    for line in script.splitlines(keepends=True):
        statement += line
        if not line.endswith("\\\n") and not subprocess.run(["bash", "-nc", statement], capture_output=True).returncode:
            yield statement
            statement = ""
    assert not statement, f"This is not a whole statement: {statement}"


def _run_shell(script):
    for statement in _statements(script):
        calls = subprocess.run(["bash", "-c", SHELL + statement], stdout=subprocess.PIPE, text=True, check=True).stdout
        for call in calls.split("\1")[:-1]:
            arguments = call.split("\0")[:-1]
            print("$ voxlight", *arguments)
            # The tests of the demos run their analyses.
            only_data = arguments[0] == "demo" and "--no-run" not in arguments
            main([*arguments, *["--no-run"] * only_data])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_examples(page, names):
    text = page.read_text(encoding="utf-8")
    for block in MarkdownIt().parse(text):
        if block.type not in ("fence", "code_block"):
            continue
        line = block.map[0]
        assert block.info in ("python", "sh", "toml", "text"), f"{page.name}:{line + 1} needs a fence and a language"
        marker = re.fullmatch(r"<!-- (not run|file): (.+) -->", text.splitlines()[line - 1])
        if marker and marker[1] == "file":
            Path(marker[2]).unlink(missing_ok=True)  # it may be linked to other pages' copies
            Path(marker[2]).write_text(block.content, encoding="utf-8")
        elif block.info == "python":
            code = compile("\n" * (line + 1) + block.content, os.fspath(page), "exec")
            if not marker:
                exec(code, names)
        elif block.info == "sh" and not marker:
            _run_shell(block.content)
