"""`cuco report`, read back with an HTML parser and a Markdown parser."""

import re
from html.parser import HTMLParser
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from engine.clock.lanes import Lanes
from engine.evaluate.results import Finding, Measurement, Outcome, Timing
from engine.machine.placing import Placing
from engine.space.directive import Directive
from tests.support.lineages import planted, relay, write_relay

pytestmark = pytest.mark.usefixtures("repo")

HOSTILE = (
    "EVIL</title></pre></details><script>alert(1)</script><img src=x onerror=alert(1)>\"'&amp; "
    "{{ 7*7 }} @octocat #12 [a](http://evil.invalid) www.evil.invalid ` `` | \\| \x1b[31m \u202e"
    "\n```\n# EVIL\n````\r~~~\n<!-- EVIL"
)
SECTIONS = ["Timeline", "Directive", "Progress", "Lineage", "Steering", "Cost"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def plant(text="plain", folder="relay", **settings):
    with planted(write_relay(relay(2), folder), hardware=text, **settings) as line:
        line.add(relay(4), outcome=Outcome(Finding("mismatch", text)))
        directive = Directive.of(backend="gin", completion="signal")
        source = relay(1, extra=f"/* {text} \udcff */")
        line.add(source, text, directive=directive, knobs=((text, 8),), model=text)
        line.store.journal.steered("note", text, None)


@pytest.fixture
def both(cuco):
    def write():
        cuco("report")
        return Path("s.html").read_text(), cuco("report", "--markdown").stdout

    return write


def test_both_forms_tell_the_whole_result(both):
    plant("my words", placing=Placing("shared-gpu", "hbm", 2), label="measured (shared GPU)")
    html, markdown = both()
    page = Page(html)
    for text in (page.text, markdown):
        for words in (
            *SECTIONS,
            "3.00x over the seed",
            "4.000 ms (95%: 3.875 to 4.250)",
            "measured (shared GPU)",
            "do not predict",
            "Modelled on the roce profile, not measured",
            "50% of sending is under compute",
            "the receiver waits for a signal from each sender",
            "3 candidates: 2 verified, 1 failed",
            "note: my words",
            "+    for (int i = 0; i < 1; ++i)",
            "nothing was spent",
        ):
            assert words in text
    assert "may be noise" not in markdown
    assert page.tags.count("circle") == 2
    assert page.tags.count("li") == 2  # as in git, the failed parent is passed over
    assert not {"script", "link", "img", "a"} & set(page.tags)
    assert not re.search(r"url\(|@import|https?:", html)


def test_a_measured_timeline_is_preferred_and_not_mixed_with_a_modelled_one(both):
    with planted(write_relay(relay(2))) as line:
        lanes = Lanes("Paper GPU", 7.5, [[(0, 1)]] * 6, [[(0, 4)]] * 6, unrecorded_ms=7)
        line.store.studies.set_timeline(line.add(relay(1)), lanes)
    for text in both():
        assert "Measured on Paper GPU" in text
        assert "25% of sending" in text
        assert "50% of sending" not in text
        assert "first 4 of 6 ranks" in text


@pytest.mark.usefixtures("emulator")
def test_a_missing_timeline_is_modelled_or_its_lack_explained(cuco):
    timed = Outcome(measurements=[Measurement(2, Timing(1, 1, 1))])
    with planted(write_relay(relay(2)), seed_outcome=Outcome()) as line:
        line.add(relay(1), outcome=timed)
        line.add(relay(1, extra='__global__ void k() { asm("membar.sys;"); }'), outcome=timed)
    modelled = cuco("report", 2, "--markdown").stdout
    assert "Modelled on the nvlink profile" in modelled
    assert "2.00x over generation 0" in modelled
    assert "could not be modelled: inline PTX" in cuco("report", 3, "--markdown").stdout


def test_outside_text_stays_text_on_the_page(both):
    plant(HOSTILE, folder="<b onclick=x>EVIL `@you`")
    html = both()[0]
    page = Page(html)
    assert not {"script", "img"} & set(page.tags)
    assert [page.tags.count(tag) for tag in ("pre", "details", "h1")] == [1, 1, 1]
    assert not [each for each in page.attributes if "on" in each[0][:2] or "EVIL" in str(each)]
    assert page.text.count("<script>alert(1)</script>") >= 5
    assert page.text.count("{{ 7*7 }}") >= 5
    assert "<b onclick=x>EVIL" in page.text
    assert not set("\x1b\u202e\r") & set(html)
    assert "To use it" in page.text  # so no comment was left open


def test_outside_text_stays_code_in_markdown(both):
    plant(HOSTILE, folder="<b>EVIL `@you`")
    tokens = MarkdownIt("commonmark").enable("table").parse(both()[1])
    flat = [each for token in tokens for each in (token.children or [token])]
    code = [each.content for each in flat if each.type in ("code_inline", "fence")]
    prose = " ".join(each.content for each in flat if each.type not in ("code_inline", "fence"))
    assert sum("EVIL" in each for each in code) >= 6
    assert not re.search(r"EVIL|evil|@|#\d|alert", prose)
    assert re.findall("</?[a-z]+", prose) == ["<details", "<summary", "</summary", "</details"]
    assert sum(each.type == "heading_open" for each in tokens) == 1 + len(SECTIONS)


def test_markdown_fits_a_pull_request_whatever_the_session(both):
    long = "語`" * 2000
    with planted(write_relay(relay(2), "r" * 200), hardware=long) as line:
        for number in range(40):
            source = relay(1, extra=f"// {number} 語{'`' * 300}\n" * (5000 if number == 39 else 1))
            line.add(source, long, knobs=tuple((f"k{n}{long}", 1) for n in range(30)))
            line.store.journal.steered("note", long, None)
    markdown = both()[1]
    assert 50_000 < len(markdown.encode()) <= 65_536
    assert "more lines did not fit" in markdown
    assert MarkdownIt("commonmark").parse(markdown)[-1].content == "</details>\n"


def test_a_search_that_gained_nothing_says_so(both, cuco):
    with planted(write_relay(relay(2))):
        pass
    for text in both():
        assert "No gain over the seed" in text
        assert "may be noise" not in text
    assert "nothing has beaten the seed" in cuco("export").stderr
    assert "as the baseline" in Path("s-1/README.md").read_text()


def test_a_gain_within_the_noise_is_owned_up_to(both):
    with planted(write_relay(relay(2))) as line:
        line.add(
            relay(1), outcome=Outcome(measurements=[Measurement(1.01, Timing(11.9, 11.8, 12))])
        )
    for text in both():
        assert "overlaps that of the seed" in text


def test_only_an_earlier_page_is_replaced(cuco):
    plant()
    cuco("report")
    cuco("report", 1)
    assert "This is the seed, unchanged" in Path("s.html").read_text()
    cuco("report", "-o", "docs/pr.md")
    assert Path("docs/pr.md").read_text().startswith("## `relay`: 3.00x")
    for name in ("notes.txt", "docs/pr.md"):
        assert "already exists" in cuco("report", "-o", name, code=2).stderr
    assert Path("notes.txt").read_text() == "first\n"
    assert "is failed" in cuco("report", 2, code=2).stderr
