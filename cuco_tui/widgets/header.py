"""The top of a screen: what the engine is doing, how well the search has done, and any trouble."""

import time
from collections.abc import Iterator

from rich.text import Text
from textual.widget import Widget

from cuco_tui import describe, theme
from cuco_tui.keyboard import keys
from cuco_tui.state.view import SessionView, Snapshot
from cuco_tui.text import one_line
from cuco_tui.widgets import cells
from engine.config import Review
from engine.session import standings
from engine.session.records import HALTED, State

_STATES = {
    State.RUNNING: ("▶", theme.CYAN),
    State.WAITING: ("◆", theme.MAGENTA),
    State.PAUSED: ("‖", theme.YELLOW),
    State.STOPPED: ("■", theme.ORANGE),
    State.FINISHED: ("✓", theme.GREEN),
}
_GAP = "  "
_MOST_WRAPPED = 3  # lines, of a cause or a remedy


class Header(Widget):
    def __init__(self, view: SessionView) -> None:
        super().__init__()
        self._view = view

    def on_mount(self) -> None:
        self.set_interval(1, self._count_seconds)

    def render(self) -> Text:
        now, width = self._view.now, self.size.width
        state, result = _state(now), _result(now, width >= 100)
        lines = [
            _spread(state, _budgets(now), width, keep=min(len(state), 42)),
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
        for text in _troubles(self._view.now) if width > 2 else ():
            for line in (wrapped := text.wrap(self.app.console, width - 2))[:_MOST_WRAPPED]:
                lines.append(Text.assemble(("  " if lines else "! ", theme.BEST), line))
            if len(wrapped) > _MOST_WRAPPED:
                lines[-1] = cells.fit(lines[-1] + " …", width)
        return lines

    def _count_seconds(self) -> None:
        now = self._view.now
        is_retrying = now.progress.state.is_live and now.account.health.outage
        if (now.progress.state is State.RUNNING or is_retrying) and self.screen.is_current:
            self.catch_up()


def _troubles(now: Snapshot) -> Iterator[Text]:
    if cause := now.controls.halt_cause:
        yield _sentence(cause, theme.YELLOW)
        if remedy := now.controls.halt_remedy:
            yield _sentence(keys.in_keys(remedy), theme.TEXT)
    elif now.progress.state.is_live and (trouble := now.account.trouble()):
        yield _sentence(trouble, theme.ORANGE)


def _sentence(text: str, style: str) -> Text:
    first, space, rest = text.partition(" ")  # which may be a name, such as a model's
    return one_line(
        f"{first.capitalize() if first.isalpha() and first.islower() else first}{space}{rest}",
        style,
        most=600,
    )


def _spread(left: Text, rights: Iterator[Text], width: int, keep: int) -> Text:
    right = cells.first_that_fits(width - keep - len(_GAP), rights)
    return Text.assemble(cells.fit(left, width - len(right) - len(_GAP)), _GAP, right)


def _state(now: Snapshot) -> Text:
    progress = now.progress
    mark, colour = _STATES[progress.state]
    word, doing = str(progress.state), progress.reason or progress.activity or ""
    if progress.has_died:
        mark, colour, word, doing = "✗", theme.RED, "dead", "R resumes; nothing is lost"
    elif progress.state is State.WAITING:
        doing = f"{len(now.awaiting)} to approve or reject"
    elif progress.state is State.FINISHED and now.queue:
        doing = f"R resumes, to run {len(now.queue)} more"
    elif doing == HALTED or (now.controls.halt_cause and not progress.state.is_live):
        doing = "R resumes"
    elif progress.state is State.RUNNING and now.controls.halt:
        doing = "pausing" if now.controls.halt is State.PAUSED else "stopping"
    elif progress.state is State.RUNNING and progress.activity_since:
        doing += f", {max(0, time.time() - progress.activity_since):.0f} s"
    name = one_line(now.setup.name, theme.HEADING)
    name.truncate(20, overflow="ellipsis")
    return Text.assemble(name, _GAP, (f"{mark} {word}", f"bold {colour}"), " ", one_line(doing))


def _budgets(now: Snapshot) -> Iterator[Text]:
    """From the fullest wording to the shortest."""
    done, budget, mode = now.done, now.controls.candidates, now.controls.review
    account = now.account
    style = "" if account.is_used else theme.MUTED
    review = Text.assemble(("review ", theme.MUTED), str(mode), _GAP)
    tried = cells.bar(done / budget, 20, theme.BLUE) + f" {done} of {budget} tried{_GAP}"
    spent = Text.assemble((account.brief(), style))
    short = Text.assemble(f"{done}/{budget}{_GAP}", (account.brief("/", ""), style))
    bar = cells.bar(done / budget, 8, theme.BLUE) + " "
    if account.models:
        yield Text.assemble(review, tried, one_line(account.models, theme.MUTED), _GAP, spent)
    yield review + tried + spent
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
        text += Text(_GAP) + cells.bar(share, 12, theme.YELLOW) + Text(f" {share:.0%}")
        text.append(f" hidden; the limit is {cells.figure(limit.timing.ms)} ms", theme.MUTED)
    elif share is not None:
        text += Text.assemble(f"{_GAP}{share:.0%}", (" hidden", theme.MUTED))
    elif limit:
        text.append(f"{_GAP}limit {cells.figure(limit.timing.ms)} ms", theme.MUTED)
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
    for place in (*in_full, ranked, short, key.link or short):
        yield Text.assemble(bare, one_line(f"{place} · ", theme.MUTED), label)
    if is_bare or is_own_word:
        yield bare + label
