"""The pieces of a candidate's row that lists share."""

import re
from functools import lru_cache

from rich.text import Text

from cuco_tui import describe, layout, theme
from cuco_tui.state.view import Snapshot
from cuco_tui.text import one_line
from engine.propose.knobs import Tuning, describe_tuning
from engine.space.directive import Directive
from engine.space.pins import Rule
from engine.store.records import Candidate, Status

BACKENDS = {"lsa": theme.CYAN, "gin": theme.BLUE, "hybrid": theme.MAGENTA}
COLUMNS = {"backend": 11, "placement": 14, "chunks": 6, "completion": 13, "issuer": 9}
_WITH_OPERATOR = 52  # columns
# With fewer columns than the key, or than the row needs, these words are shortened.
_SHORT = {
    44: {
        "copy-engine": "copy",
        "stream-split": "split",
        "tile-pipelined": "pipe",
        "tile-fused": "fused",
        "signal-shadow": "shadow",
    },
    25: {"barrier": "bar", "signal": "sig", "shadow": "shd", "thread": "thr", "deferred": "defer"},
}


def mark(candidate: Candidate, now: Snapshot) -> Text:
    if now.is_champion(candidate):
        return Text(describe.CHAMPION, theme.BEST)
    if is_being_written(candidate, now):
        return Text(describe.DRAFT, theme.CYAN)
    sign, colour = describe.MARKS[_status(candidate, now)]
    return Text(sign, theme.NAMED[colour])


def outcome(candidate: Candidate, now: Snapshot) -> Text:
    if is_being_written(candidate, now):
        return Text("writing" if candidate.directive else "stating", theme.CYAN)
    status = _status(candidate, now)
    word = describe.outcome(candidate) if status is candidate.status else status
    colour = "red" if describe.is_refused(candidate) else describe.MARKS[status][1]
    return one_line(word, theme.NAMED[colour])


def is_being_written(candidate: Candidate, now: Snapshot) -> bool:
    return candidate.is_draft and candidate.id in now.in_flight


def is_running(candidate: Candidate, now: Snapshot) -> bool:
    """A dead engine is running nothing."""
    return candidate.status is Status.RUNNING and now.progress.state.is_live


def _status(candidate: Candidate, now: Snapshot) -> Status:
    is_left = candidate.status is Status.RUNNING and not is_running(candidate, now)
    return Status.QUEUED if is_left else candidate.status


def name(candidate: Candidate, width: int, in_columns: bool = False) -> Text:
    """Its directive and knobs, and where it came from if that is not the rules."""
    role = describe.role(candidate, is_short=width < _WITH_OPERATOR)
    room = width - len(role) if candidate.model else width
    backend, rest, unusual = _words(candidate.directive, candidate.knobs, room, in_columns)
    colour = BACKENDS.get(backend.strip(), theme.ORANGE)
    if candidate.is_draft and candidate.directive is None:
        backend, colour = "no directive yet", theme.MUTED
    text = Text.assemble((backend, colour), rest, (unusual, theme.MUTED))
    if role:
        text.truncate(max(0, width - len(role) - 1), overflow="ellipsis")
        text.append(f" {role}", theme.MUTED)
    if candidate.is_vetoed or candidate.status in (Status.REJECTED, Status.DROPPED):
        text.stylize(f"strike {theme.MUTED}")
    return layout.fit(text, width)


@lru_cache(4096)
def _words(
    directive: Directive | None, knobs: Tuning, width: int, in_columns: bool
) -> tuple[str, str, str]:
    """The backend, the rest of its headline, and any other value that is not the usual one."""
    if directive is None:
        return ("", "", describe_tuning(knobs)) if knobs else ("no directive", "", "")
    values = directive.values()
    unusual = "".join(f" {each}" for each in (*directive.unusual(), describe_tuning(knobs)) if each)
    if in_columns:
        words = [f"{values[name] or '':<{room}}" for name, room in COLUMNS.items()]
    else:
        words = directive.headline().split()
        for limit, short in _SHORT.items():
            if width < max(limit, len(" ".join(words) + unusual)):
                words = [short.get(each, each) for each in words]
    return words[0], "".join(f" {each}" for each in words[1:]), unusual


def short_forms(word: str) -> list[str]:
    """What a narrow row may write in its place."""
    forms = [word]
    for short in _SHORT.values():
        forms += [short[forms[-1]]] if forms[-1] in short else []
    return forms[1:]


def ms(candidate: Candidate) -> str:
    measured = candidate.measurement
    return layout.figure(measured.timing.ms) if measured and measured.timing else ""


def speed_up(candidate: Candidate, now: Snapshot) -> Text:
    if candidate.measurement is None or candidate.is_vetoed:
        return Text(" " * 6)
    score = candidate.measurement.score
    if candidate.measurement.timing:
        text, is_better = f"{score:5.{2 if score < 100 else 0}f}x", (candidate.score or 0) >= 1.005
    else:
        text, is_better = _score(score), (candidate.score or 0) > (now.candidates[0].score or 0)
    colour = theme.GREEN if is_better else theme.MUTED
    return Text(text, theme.BEST if now.is_champion(candidate) else colour)


def _score(value: float) -> str:
    """With as many digits as six characters hold."""
    texts = [re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.{digits}g}") for digits in range(6, 0, -1)]
    return next((each for each in texts if len(each) <= 6), texts[-1]).rjust(6)


def rule(each: Rule) -> Text:
    """A number means nothing without its dimension."""
    sign, colour = ("=", theme.YELLOW) if each.kind == "pin" else ("≠", theme.RED)
    is_vague = each.dimension in ("chunks", "contexts")
    return Text.assemble((f" {each.dimension * is_vague}{sign}{each.value}", colour))
