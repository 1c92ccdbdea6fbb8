"""The manual against the code: its generated parts, its links and its commands."""

import re
import shlex
from collections import Counter
from functools import cache
from urllib.parse import unquote, urlsplit

import click
import pytest
from markdown_it import MarkdownIt

from benchmarks.shipped import shipped_files
from cuco_tui.cli import main
from docs.generate.pages import current_pages
from tests.conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


@cache
def tokens(page):
    blocks = MarkdownIt().enable("table").parse(page.read_text("utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def anchors(page):
    """As GitHub makes them of the headings."""
    seen, found = Counter(), set()
    for opening, heading in zip(tokens(page), tokens(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(each.content for each in heading.children).lower()
            name = re.sub(r"[^\w -]", "", words).replace(" ", "-")
            found.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return found


def links(page):
    """The file and the anchor of each that stays in the repository."""
    for token in tokens(page):
        target = token.attrs.get("href") or token.attrs.get("src")
        if target and not (url := urlsplit(target)).scheme:
            yield (page.parent / unquote(url.path or page.name)).resolve(), url.fragment


def command_lines(page):
    """The words after `cuco`, of each command in a block for a shell."""
    for token in (each for each in tokens(page) if each.info in ("sh", "console")):
        for words in re.findall(r"(?:^|\$ |; |run |\d )cuco ([^#;|>\n]+)", token.content, re.M):
            yield shlex.split(words)


def test_the_generated_parts_are_current():
    for page, text in current_pages().items():
        assert page.read_text("utf-8") == text, "Run `python -m docs.generate`."


@each_page
def test_every_link_leads_somewhere(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert not broken


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) <= {file for file, _ in links(PAGES[0])}


def test_every_page_that_the_code_names_is_there():
    files = [*shipped_files(), ROOT / ".cuco/config.toml"]
    files += [path for folder in ("benchmarks", "tests") for path in (ROOT / folder).rglob("*.py")]
    texts = [path.read_text("utf-8", "replace") for path in files]
    named = {name for text in texts for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    named.discard("docs/pr.md")  # a report that a test writes in its own repository
    assert named
    assert not [name for name in named if not (ROOT / name).is_file()]


def test_every_command_shown_has_those_flags():
    lines = [line for page in PAGES for line in command_lines(page) if line]
    assert len(lines) > 50
    for name, *words in lines:
        command = main.get_command(click.Context(main), name)
        assert command, name
        command.make_parser(click.Context(command)).parse_args(words)
