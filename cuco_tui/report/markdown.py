"""A report as a pull request's text. All that is not our own wording is set as code."""

from collections.abc import Iterable, Sequence

from cuco_tui.report import plots
from cuco_tui.report.story import Story
from cuco_tui.report.timelines import MOST_RANKS
from cuco_tui.text import plain
from engine.clock.lanes import Spans, covered
from engine.results.markup import code, fenced

# GitHub takes 65,536 characters. Bytes are counted, and some are left for a person's own words.
MOST_BYTES = 60_000
_MOST_ROWS, _CELL_BYTES = 20, 240
_WIDTH = 56  # of a plot


def as_markdown(story: Story) -> str:
    sections = (_result, _timeline, _directive, _progress, _lineage, _steering, _cost)
    text = "\n\n".join(part for section in sections for part in section(story) if part)
    return f"{text}\n\n{_diff(story, MOST_BYTES - len(text.encode()))}\n"


def _result(story: Story) -> list[str]:
    rows = [(bar.name, str(bar.timing)) for bar in story.bars]
    return [
        f"## {_quoted(story.workload)}: {story.headline} {story.over}".strip(),
        f"Candidate {story.number} of session {_quoted(story.session)}: "
        f"**{story.figure or story.headline}**, {_quoted(story.label)}.",
        *(f"> {caution}" for caution in story.cautions),
        _table(("Version", "Time"), rows),
        _listed(story.conditions),
    ]


def _timeline(story: Story) -> list[str]:
    if (timelines := story.timelines) is None:
        return []
    lines = []
    for name, lanes in timelines.shown:
        hidden = lanes.hidden()
        share = "" if hidden is None else f"; {hidden:.0%} of sending is under compute"
        lines += ["", f"{name}: {lanes.ms:.3f} ms{share}"]
        for rank in range(len(lanes.compute))[:MOST_RANKS]:
            lines.append(f"rank {rank} computes {_lane(lanes.compute[rank], timelines.ms)}")
            lines.append(f"       sends    {_lane(lanes.sending[rank], timelines.ms)}")
    return ["### Timeline", fenced("\n".join([_clipped(timelines.note), *lines]))]


def _lane(spans: Spans, ms: float) -> str:
    cell = ms / _WIDTH
    shares = (covered(spans, n * cell, (n + 1) * cell) / cell for n in range(_WIDTH))
    return "".join("█" if each > 0.6 else "▒" if each > 0.05 else "·" for each in shares)


def _directive(story: Story) -> list[str]:
    rows = [(_quoted(name), _quoted(value), meaning) for name, value, meaning in story.directive]
    return ["### Directive", _table(("Choice", "Value", "Meaning"), rows) or "It has none."]


def _progress(story: Story) -> list[str]:
    """A pull request cannot hold a picture of its own, so the records are drawn in text."""
    records = plots.records(story.attempts)
    scores = [each.score or 0 for each in records]
    low = min([0, *scores])
    scale = (_WIDTH - 12) / (max([low, *scores]) - low or 1)
    form = "9.3f" if story.unit else "12.8g"
    lines = [
        f"after {each.place:>5}  {score:{form}}{story.unit}  {'█' * round((score - low) * scale)}"
        for each, score in list(zip(records, scores, strict=True))[-_MOST_ROWS:]
    ]
    plot = fenced("\n".join(["The best so far, by candidates finished", *lines])) if lines else ""
    return ["### Progress", f"{story.tally}.", plot]


def _lineage(story: Story) -> list[str]:
    rows = [
        (str(each.id), _quoted(each.title), each.figure, _quoted(each.rationale))
        for each in story.steps
    ]
    return ["### Lineage", _table(("Candidate", "Is", "Result", "Rationale"), rows)]


def _steering(story: Story) -> list[str]:
    rows = [(when, _quoted(text)) for when, text in story.steering]
    return ["### Steering", _table(("When", "What"), rows) or "Nobody steered this search."]


def _cost(story: Story) -> list[str]:
    return ["### Cost", _listed(story.cost)]


def _diff(story: Story, room: int) -> str:
    """It gets the room that the rest has left."""
    if not story.diff:
        return "### Diff against the seed\n\nThis is the seed, unchanged."
    lines = plain(story.diff).plain.split("\n")[:-1]
    shown = lines
    while True:
        rest = len(lines) - len(shown)
        more = f"{rest:,} more lines did not fit; the commit has them all.\n\n" if rest else ""
        body = fenced("\n".join(shown), "diff")
        text = f"<details>\n<summary>Diff against the seed</summary>\n\n{body}\n\n{more}</details>"
        if (size := len(text.encode())) <= room - 3 or not shown:
            return text
        shown = shown[: min(len(shown) - 1, max(len(shown) * room // size, len(shown) // 2))]


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Of a long one, the latest rows."""
    lines = [heads, ["---"] * len(heads), *rows[-_MOST_ROWS:]]
    table = "\n".join(f"| {' | '.join(cells)} |" for cells in lines) if rows else ""
    more = len(rows) - _MOST_ROWS
    return f"{more:,} earlier rows are left out.\n\n{table}" if more > 0 else table


def _listed(pairs: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"- {name}: {_quoted(text)}" for name, text in pairs)


def _quoted(text: str) -> str:
    return code(_clipped(text))


def _clipped(text: str) -> str:
    data = plain(text).plain.encode()
    return data[:_CELL_BYTES].decode(errors="ignore") + "…" * (len(data) > _CELL_BYTES)
