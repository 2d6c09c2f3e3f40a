"""Checks the Markdown of the repository: its links, and the page of options."""
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCES = ("cmake", "docs", "include", "plugins", "samples", "scripts", "src", "tests", "tools")


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text("utf-8"), flags=re.M | re.S)


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    names = [re.sub(r"[^\w\- ]", "", re.sub(r"\]\([^)]*\)", "", heading).lower()).replace(" ", "-")
             for heading in re.findall(r"^#+ +(.*?) *$", prose(page), re.M)]
    return {f"{name}-{names[:i].count(name)}" if name in names[:i] else name
            for i, name in enumerate(names)}


def broken_links(page):
    text = re.sub(r"`[^`]*`", "", prose(page))
    links = re.findall(r"\]\(([^)\s]+)", text) + re.findall(r"^\[[^]]+\]: +(\S+)", text, re.M)
    broken = []
    for link in links:
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or anchor and not (target.is_file() and anchor in anchors(target)):
            broken.append(link)
    return broken


def test_every_relative_link_resolves():
    pages = [*ROOT.glob("*.md"), *(page for top in SOURCES for page in (ROOT / top).rglob("*.md"))]
    assert ROOT / "docs/options.md" in pages
    assert [f"{page.relative_to(ROOT)}: {link}"
            for page in pages for link in broken_links(page)] == []


def test_broken_links_are_found(tmp_path):
    (tmp_path / "b.md").write_text("# A `b`, c\n## Twice\n## Twice\n```sh\n# Comment\n```\n")
    good = ["b.md", "b.md#a-b-c", "b.md#twice-1", "#here", "https://example.org/x"]
    bad = ["c.md", "b.md#comment", "b.md#twice-2", "#a-b-c"]
    page = tmp_path / "a.md"
    page.write_text("# Here\n`[code](d.md)`\n" + "".join(f"[`x`]({to})\n" for to in good + bad))
    assert broken_links(page) == bad


@pytest.mark.parametrize("struct", ["Options", "Limits", "Checkpoints"])
def test_the_options_page_has_a_row_for_each_field_and_no_other(struct):
    header = re.sub(r" *//.*", "", (ROOT / "include/synod/options.h").read_text("utf-8"))
    body = re.search(rf"^struct {struct} {{(.*?)^}};", header, re.M | re.S)[1]
    fields = re.findall(r"^  \S[^=(){};]*?(\w+)(?: =[^;]*|{[^;]*})?;", body, re.M)
    section = prose(ROOT / "docs/options.md").split(f"\n## {struct}\n")[1].split("\n## ")[0]
    assert fields and sorted(re.findall(r"^\| `(\w+)` \|", section, re.M)) == sorted(fields)
