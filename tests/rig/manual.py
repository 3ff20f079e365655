"""The commands and links in README.md and docs/."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rig import tools

PAGES = [
    tools.ROOT / "README.md",
    *sorted((tools.ROOT / "docs").glob("*.md")),
    *sorted(
        page
        for folder in ("src/*", "bench", "tests", "web")
        for page in tools.ROOT.glob(f"{folder}/README.md")
    ),
]
_FENCED = re.compile(r"^```.*?\n(.*?)^```", re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    words: list[str]  # after "hotprobe"
    output: str  # what the page shows below it


def examples(text: str) -> Iterator[Example]:
    for block in _FENCED.findall(text):
        parts = re.split(
            r"^(?:\$ )?(?:sudo )?hotprobe (.*)\n", block.replace("\\\n", " "), flags=re.MULTILINE
        )
        for line, output in zip(parts[1::2], parts[2::2]):
            yield Example(shlex.split(re.split(r" [>|] ", line)[0], comments=True), output)


def anchor(title: str) -> str:
    return re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-")


def sections(page: Path) -> dict[str, str]:
    """The text below each heading, by the heading's anchor."""
    parts = re.split(r"^#{2,} (.*)\n", page.read_text(), flags=re.MULTILINE)
    return dict(zip(map(anchor, parts[1::2]), parts[2::2]))


def links(page: Path) -> list[str]:
    """Those within the project."""
    found = re.findall(r"\]\(([^)\s]+)\)", _FENCED.sub("", page.read_text()))
    return [link for link in found if "://" not in link]
