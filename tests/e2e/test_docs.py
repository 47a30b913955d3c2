"""The docs are true: their configs load, their sessions print what they show, and the reference is current.

Every `yaml` or `toml` block is validated. It may leave out sources or sinks, and name inputs that it does not define.
Comments on the lines just before a block change what happens to it:

    <!-- file: NAME -->       it is saved under this name, for the page's other blocks
    <!-- env: NAME=VALUE -->  sets a variable for the page
    <!-- invalid -->          it must be refused
    <!-- not a config -->     it is not validated
    <!-- run -->              in a `console` block, each `$ command` must print the lines after it, on stdout and
                              stderr together; `...` there stands for any text
    <!-- walk -->             the same, but it needs a server, and test_troubleshooting.py runs it
"""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import BINARY, ROOT

PAGES = sorted([*ROOT.glob("README.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")])
BLOCK = re.compile(r"^((?:<!-- [^\n]* -->\n)*)```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    line: int
    marks: list[str]
    language: str
    text: str

    def values(self, mark):
        return [each.removeprefix(f"{mark}: ") for each in self.marks if each.startswith(f"{mark}: ")]


def blocks_of(page):
    text = page.read_text()
    return [
        Block(text.count("\n", 0, found.start(2)) + 1, re.findall(r"<!-- (.*) -->", found[1]), found[2], found[3])
        for found in BLOCK.finditer(text)
    ]


def cases(wanted):
    return [
        pytest.param(page, block, id=f"{page.relative_to(ROOT)}:{block.line}")
        for page in PAGES
        for block in blocks_of(page)
        if wanted(block)
    ]


def lay_out(page, millrace):
    (millrace.folder / "examples").symlink_to(ROOT / "examples")
    for block in blocks_of(page):
        for name in block.values("file"):
            (millrace.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (millrace.folder / name).write_text(block.text)
        millrace.env |= dict(setting.split("=", 1) for setting in block.values("env"))


@pytest.mark.parametrize(
    ("page", "block"), cases(lambda block: block.language in ("yaml", "toml") and "not a config" not in block.marks)
)
def test_a_config_in_the_docs_loads(millrace, page, block):
    lay_out(page, millrace)
    millrace.env = dict.fromkeys(re.findall(r"\$\{(\w+)(?:\}|:?\?)", block.text), "example") | millrace.env
    validate = [
        "validate",
        "--no-environment",
        "--allow-empty-config",
        millrace.config(block.text, f"_.{block.language}"),
    ]
    result = millrace.run(*validate, code=None)
    if "invalid" in block.marks:
        assert result.code == 78
    elif result.code != 0:
        undefined = re.findall(r'inputs: "([\w-]+)" is not a source or a transform', result.stderr)
        # A remap may give any type of event.
        stand_ins = {name: {"type": "remap", "inputs": ["_"], "source": "."} for name in undefined}
        rest = {"sources": {"_": {"type": "demo_logs", "format": "json"}}, "transforms": stand_ins}
        millrace.run(*validate, millrace.config(rest, "_rest.yaml"))


@pytest.mark.parametrize(("page", "block"), cases(lambda block: "run" in block.marks))
def test_a_session_in_the_docs_prints_what_it_shows(millrace, page, block):
    lay_out(page, millrace)
    play(block, millrace)


def play(block, millrace):
    env = millrace.env | {"PATH": f"{BINARY.parent}:{millrace.env['PATH']}"}
    steps = re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block.text, re.MULTILINE)
    assert steps, "a block that is marked to run has lines that start with `$ `"
    for command, shown in steps:
        got = subprocess.run(
            ["bash", "-o", "pipefail", "-c", command],
            cwd=millrace.folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=60,
            check=False,
        )
        assert got.returncode == 0, f"$ {command}\n{got.stdout}"
        pattern = ".*".join(map(re.escape, shown.strip("\n").split("...")))
        assert re.fullmatch(pattern, got.stdout.strip("\n"), re.DOTALL), f"$ {command}\n{got.stdout}"


@pytest.mark.parametrize("name", ["sources", "transforms", "sinks", "commands", "globals", "functions", "processors"])
def test_the_reference_is_current(millrace, name):
    page = ROOT / f"docs/reference/{name}.md"
    assert page.read_text() == millrace.run("reference", name).stdout, "run scripts/reference"


def test_links_between_pages_lead_somewhere():
    links = [(page, target) for page in PAGES for target in re.findall(r"\]\(([\w./-]+)[#)]", page.read_text())]
    assert links
    assert [(page, target) for page, target in links if not Path(page.parent, target).exists()] == []
