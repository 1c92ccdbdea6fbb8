"""The top of a screen: what the engine is doing, how well the search has done, and any trouble."""

import time
from collections.abc import Iterator

from rich.text import Text
from textual.widget import Widget

from cuco_tui import describe, layout, theme
from cuco_tui.account import counted
from cuco_tui.keyboard.remedies import in_keys
from cuco_tui.state.view import SessionView, Snapshot
from cuco_tui.text import capitalised, one_line
from cuco_tui.widgets import cells
from engine.config import Review
from engine.store import standings
from engine.store.records import HALTED, State

_STATES = {
    State.RUNNING: ("▶", theme.CYAN),
    State.WAITING: ("◆", theme.MAGENTA),
    State.PAUSED: ("‖", theme.YELLOW),
    State.STOPPED: ("■", theme.ORANGE),
    State.FINISHED: ("✓", theme.GREEN),
}
_GAP = "  "
_LIVE_STATE = 46  # columns that a live engine's state keeps, so that the rest stays still
_MOST_WRAPPED = 3  # lines, of a cause or a remedy


class Header(Widget):
    def __init__(self, view: SessionView) -> None:
        super().__init__()
        self._view = view

    def on_mount(self) -> None:
        self.set_interval(1, self._count_seconds)

    def render(self) -> Text:
        now, width = self._view.now, self.size.width
        state = _state(now, "" if _is_cut(now, width) else _doing(now))
        result = _result(now, is_wide=width >= 100)
        keep = _LIVE_STATE if now.progress.state.is_live else len(state)
        lines = [
            _spread(state, _budgets(now), width, keep, _seconds(now)),
            _spread(result, _targets(now), width, keep=len(result)),
        ]
        return Text("\n", no_wrap=True).join([*lines, *self._notice(width)])

    def catch_up(self) -> None:
        """It grows by the lines that trouble takes."""
        self.styles.height = 2 + len(self._notice(self.size.width))
        self.refresh()

    def on_resize(self) -> None:
        self.catch_up()

    def _notice(self, width: int) -> list[Text]:
        lines: list[Text] = []
        for text in _troubles(self._view.now, width) if width > 2 else ():
            for line in (wrapped := text.wrap(self.app.console, width - 2))[:_MOST_WRAPPED]:
                lines.append(Text.assemble(("  " if lines else "! ", theme.BEST), line))
            if len(wrapped) > _MOST_WRAPPED:
                lines[-1] = layout.fit(lines[-1] + " …", width)
        return lines

    def _count_seconds(self) -> None:
        now = self._view.now
        is_retrying = now.progress.state.is_live and now.account.health.outage
        if (now.progress.state is State.RUNNING or is_retrying) and self.screen.is_current:
            self.catch_up()


def _troubles(now: Snapshot, width: int) -> Iterator[Text]:
    if cause := now.controls.halt_cause:
        yield _sentence(cause, theme.YELLOW)
        if remedy := now.controls.halt_remedy:
            yield _sentence(in_keys(remedy), theme.TEXT)
    elif now.progress.state.is_live and (trouble := now.account.trouble()):
        yield _sentence(trouble, theme.ORANGE)
    elif _is_cut(now, width):
        yield _sentence(in_keys(_doing(now)), theme.YELLOW)


def _sentence(text: str, style: str) -> Text:
    return one_line(capitalised(text), style, most=600)


def _spread(left: Text, rights: Iterator[Text], width: int, keep: int, tail: str = "") -> Text:
    """The fullest of `rights` that leaves `keep` columns. `tail` follows `left`, and is not cut."""
    right = layout.first_that_fits(width - keep - len(_GAP), rights)
    room = width - len(right) - len(_GAP)
    left.truncate(max(1, room - len(tail)), overflow="ellipsis")
    return Text.assemble(layout.fit(left + tail, room), _GAP, right)


def _seconds(now: Snapshot) -> str:
    """Of the work in hand. They are the sign that the engine is alive."""
    since = now.progress.activity_since
    is_at_work = now.progress.state is State.RUNNING and not now.controls.halt
    return f", {max(0, time.time() - since):.0f} s" if is_at_work and since else ""


def _state(now: Snapshot, doing: str) -> Text:
    progress = now.progress
    mark, colour = ("✗", theme.RED) if progress.has_died else _STATES[progress.state]
    word = "dead" if progress.has_died else progress.state
    name = one_line(now.setup.name, theme.HEADING)
    name.truncate(20, overflow="ellipsis")
    rest = one_line(f": {doing}" if doing else "")
    return Text.assemble(name, _GAP, (f"{mark} {word}", f"bold {colour}"), rest)


def _doing(now: Snapshot) -> str:
    progress = now.progress
    doing = progress.reason or progress.activity or ""
    if progress.has_died:
        return "R resumes; nothing is lost"
    if progress.state is State.WAITING:
        return f"{len(now.awaiting)} to approve or reject"
    if progress.state is State.FINISHED and now.queue:
        return f"R resumes, to run {len(now.queue)} more"
    if doing == HALTED or (now.controls.halt_cause and not progress.state.is_live):
        return "R resumes"
    if progress.state is State.RUNNING and now.controls.halt:
        return "pausing" if now.controls.halt is State.PAUSED else "stopping"
    return doing


def _is_cut(now: Snapshot, width: int) -> bool:
    """Whether the reason for the engine's end needs lines of its own."""
    if now.progress.state.is_live or _doing(now) != now.progress.reason:
        return False
    *_, shortest = _budgets(now)
    return len(_state(now, _doing(now))) + len(_GAP) + len(shortest) > width


def _budgets(now: Snapshot) -> Iterator[Text]:
    """From the fullest wording to the shortest. With no model, there is no word of money."""
    done, budget, mode = now.done, now.controls.candidates, now.controls.review
    account = now.account
    review = Text.assemble(("review ", theme.MUTED), str(mode), _GAP)
    tried = layout.bar(done / budget, 20, theme.BLUE) + f" {done} of {budget} tried{_GAP}"
    spent = Text(account.brief()) if account.is_used else Text("no model", theme.MUTED)
    short = Text(f"{done}/{budget}" + f"{_GAP}{account.brief('/', '')}" * account.is_used)
    bar = layout.bar(done / budget, 8, theme.BLUE) + " "
    if account.models:
        yield Text.assemble(review, tried, one_line(account.models, theme.MUTED), _GAP, spent)
    yield review + tried + spent
    if mode is Review.NONE:
        yield tried + spent
    if mode is not Review.NONE:
        yield review + bar + short
    yield (bar if mode is Review.NONE else review) + short
    yield short


def _result(now: Snapshot, is_wide: bool) -> Text:
    best, limit = now.champion, now.progress.limit
    if best is None or best.measurement is None:
        return Text("no champion yet", theme.MUTED)
    text = Text.assemble(
        (f"{describe.CHAMPION} #{best.id} {describe.result(best.measurement)}", theme.BEST),
        f" {cells.ms(best)} ms" if best.measurement.timing else "",
        (f"{_GAP}blind check" if describe.warnings(now.candidates) else "", theme.RED),
    )
    share = standings.share_of_limit(now.candidates, best, limit)
    if share is not None and limit and is_wide:
        text += Text(_GAP) + layout.bar(share, 12, theme.YELLOW) + Text(f" {share:.0%}")
        text.append(f" hidden; the limit is {layout.figure(limit.timing.ms)} ms", theme.MUTED)
    elif share is not None:
        text += Text.assemble(f"{_GAP}{share:.0%}", (" hidden", theme.MUTED))
    elif limit:
        text.append(f"{_GAP}limit {layout.figure(limit.timing.ms)} ms", theme.MUTED)
    return text


def _targets(now: Snapshot) -> Iterator[Text]:
    """Neither the timing label nor the want of a sandbox is ever left out."""
    key = now.progress.key
    is_own_word = "self-reported" in key.timing
    label = one_line(key.timing, theme.ORANGE if key.is_modelled or is_own_word else theme.GREEN)
    short = f"{key.target} {key.link}" if key.link else key.target
    is_bare = bool(now.progress.unsandboxed)
    bare = Text.assemble(("not sandboxed" * is_bare, theme.ORANGE), (" · " * is_bare, theme.MUTED))
    in_full = (describe.placing(key, shape) for shape in (now.setup.shape, {}))
    ranked = short if key.is_scored else f"{short}, {key.ranks} ranks"
    # A modelled time depends on its profile, and the label already tells of the emulator.
    profiles = (f"{counted(key.ranks, 'rank')} on {key.hardware}", key.hardware) * key.is_modelled
    for place in (*in_full, *profiles, ranked, short, key.link or short):
        yield Text.assemble(bare, one_line(f"{place} · ", theme.MUTED), label)
    if is_bare or is_own_word:
        yield bare + label
