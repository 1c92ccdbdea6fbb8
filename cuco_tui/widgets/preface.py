"""What the diff pane says of a candidate above its code, or in the place of code it lacks."""

from collections.abc import Iterable

from rich.text import Text

from cuco_tui import describe, theme
from cuco_tui.state.view import Snapshot
from cuco_tui.text import one_line
from cuco_tui.widgets import cells
from cuco_tui.widgets.prose import paragraph
from engine.space.directive import Value
from engine.store.calls import Call, CallState
from engine.store.records import Candidate, Status

_INDENT = "   "


def call_to_show(candidate: Candidate, calls: list[Call]) -> Call | None:
    """For one without code: the reply on its way, or the last one if that came to nothing."""
    last = next((each for each in reversed(calls) if each.started), None)
    is_told = last is None or last.state is CallState.USED or candidate.status is Status.AWAITING
    return None if is_told else last


def introduce(candidate: Candidate, now: Snapshot, call: Call | None, width: int) -> list[Text]:
    first = Text.assemble(" ", cells.mark(candidate, now), " ", _state(candidate, now))
    if measured := candidate.measurement:
        first.append(f" {measured.timing or measured}")
    if candidate.model and not candidate.has_code:
        lines = [first, *_unwritten(candidate, call, width)]
    else:
        lines = [Text.assemble(first, "  ", one_line(candidate.rationale, theme.MUTED))]
        notes = [describe.reason(candidate), *map(describe.finding, candidate.findings[:3])]
        lines += [one_line(_INDENT + each, theme.RED) for each in notes if each]
    if not candidate.has_code and call is None:
        lines += _choices(candidate, now.by_id.get(candidate.parent or 0))
    return lines


def _state(candidate: Candidate, now: Snapshot) -> Text:
    if cells.is_being_written(candidate, now):
        return Text(describe.task(candidate), theme.CYAN)
    state = cells.outcome(candidate, now)
    if candidate.is_draft and candidate.status is Status.QUEUED:
        state.append(f"; next: {describe.task(candidate)}")
    return state


def _unwritten(draft: Candidate, call: Call | None, width: int) -> list[Text]:
    """Its rationale is all that a person has to judge it by, so none of that is cut."""
    problem = call and call.problem and f"call {call.id}: {call.problem}"
    trouble = describe.reason(draft) or problem or ""
    rationale = paragraph(draft.rationale, width, theme.MUTED if call else "", _INDENT)
    return [*paragraph(trouble, width, theme.RED, _INDENT), *rationale, *[Text()] * bool(call)]


def _choices(candidate: Candidate, parent: Candidate | None) -> list[Text]:
    """A directive and knobs that have no code yet, beside its parent's."""
    from cuco_tui.glossary import VALUES

    lines, before = [], _values(parent, VALUES) if parent else {}
    for name, value in _values(candidate, VALUES).items():
        is_new = before.get(name) != value
        sign, style = ("+", f"bold {theme.GREEN}") if is_new else (" ", "")
        was = f"was {before[name]}; " if is_new and name in before else ""
        meaning = VALUES[name].get(value, "") if name in VALUES else "a knob in the source"
        parts = (f"   {name:11} ", theme.MUTED), (f"{sign} {value!s:15}", style)
        lines.append(Text.assemble(*parts, (was + meaning, theme.MUTED)))
    return lines


def _values(candidate: Candidate, dimensions: Iterable[str]) -> dict[str, Value]:
    """Knobs come first: they may be all that is new, and a low pane shows only the first rows."""
    values = candidate.directive.values() if candidate.directive else {}
    chosen = {name: value for name in dimensions if (value := values.get(name))}
    return {**dict(candidate.knobs), **chosen}
