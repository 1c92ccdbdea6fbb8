"""The directive table, the island leaderboards and the diff, together."""

from typing import ClassVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal

from cuco_tui.keyboard import keys
from cuco_tui.screens.steering import SteeringScreen
from cuco_tui.state.view import Action, SessionView
from cuco_tui.widgets.candidates import CandidateRows
from cuco_tui.widgets.diff import DiffView
from cuco_tui.widgets.directives import DirectiveTable
from cuco_tui.widgets.footer import Hints
from cuco_tui.widgets.islands import IslandBoards
from engine.store.records import UNSTARTED, Candidate, Status

_PANES = "directives", "islands", "diff"
_LOOKING = ("t", "timeline"), ("c", "chart"), ("T", "tree"), ("L", "log"), ("d", "diff base")
_FINISHED = ("X", "export"), ("H", "report"), ("R", "try more")
_STEERING = ("n", "note"), ("b", "budget"), ("r", "review"), ("u", "undo")


class MainScreen(SteeringScreen):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("1", "pane('directives')"),
        Binding("2", "pane('islands')"),
        Binding("3", "pane('diff')"),
        Binding("tab", "next_pane(1)"),
        Binding("shift+tab", "next_pane(-1)"),
        Binding("space", "tick"),
        *keys.bindings(*keys.FIND),
        Binding("J", "scroll_diff(3)"),
        Binding("K", "scroll_diff(-3)"),
    ]
    AUTO_FOCUS = "#directives"
    CAN_FILTER = True

    def __init__(self, view: SessionView) -> None:
        super().__init__(view)
        self._directives, self._islands = DirectiveTable(view), IslandBoards(view, id="islands")
        self._diff = DiffView(view)
        self._use(self._directives)
        self._is_following = True
        self._gist: object = None

    def _use(self, rows: CandidateRows) -> None:
        """Keys act on the list that had the focus last."""
        self._list = rows
        for each in (self._directives, self._islands):
            each.is_in_use = each is rows
            each.refresh()

    def body(self) -> ComposeResult:
        self._islands.border_title = "2 Islands"
        yield Horizontal(self._directives, self._islands, id="lists")
        yield self._diff

    @property
    def selected(self) -> Candidate | None:
        return self._list.selected

    @property
    def island(self) -> int:
        row = self._islands.current
        return row.section if row and self._list is self._islands else super().island

    def chosen(self) -> list[int]:
        ticked = [each.id for each in self.view.now.queue if each.id in self._directives.ticked]
        return ticked or super().chosen()

    def acted(self, message: str | None) -> None:
        if message:
            self._untick()
        super().acted(message)

    def set_review(self, action: Action) -> None:
        """Whoever asks for a review wants the cursor on what awaits."""
        self._is_following = True
        super().set_review(action)

    def last_hints(self) -> Hints:
        return ("?", "help"), ("q", "detach" if self.view.now.progress.state.is_live else "quit")

    def hints(self) -> Hints:
        pause = [("P", "pause")] if self.view.now.progress.state.is_live else []
        common = ("enter", "details"), ("p", "pin"), ("s", "seed")
        model = [("M", "model"), ("N", "summary")] if self.view.now.account.is_used else []
        return [
            *self._taking_hints(),
            *self._deciding_hints(),
            *model[:1],
            *common,
            *model[1:],
            *_LOOKING,
            *_STEERING,
            *pause,
            ("/", "filter"),
            ("E", "explain"),
        ]

    def _deciding_hints(self) -> Hints:
        """Approval is offered wherever the cursor is, since the engine may be waiting for it."""
        if count := len(self._directives.ticked):
            return ("a", f"approve {count} ticked"), ("x", "reject them"), ("esc", "untick")
        awaiting = self.view.now.awaiting
        is_elsewhere = bool(awaiting) and self.selected not in awaiting
        return [*[("A", f"approve all {len(awaiting)}")] * is_elsewhere, *self.steering_hints()]

    def _taking_hints(self) -> Hints:
        """What a person has come for, once the search is over."""
        now, each = self.view.now, self.selected
        if not (now.is_over and each and each.admitted and each.id != now.baseline.id):
            return ()
        return _FINISHED if now.done >= now.controls.candidates else _FINISHED[:-1]

    def reload(self) -> None:
        view = self.view
        if (gist := (view.now.gist, self.query_text, view.base, view.marked)) == self._gist:
            if self.selected and self.selected.is_draft:  # its reply may have grown
                self._diff.show(self.selected)
            return
        self._gist, before, place = gist, self._directives.selected, self._directives.cursor
        for each in (self._directives, self._islands):
            each.query_text = self.query_text
            each.reload()
        now = self.view.now
        self._is_following |= before is not None and self._has_lost(before)
        if self._is_following and (wanted := next(iter(now.awaiting), now.champion)):
            self._directives.go_to(wanted.id)
            self._directives.reveal(from_top=True)
        elif before and before.status in UNSTARTED:
            self._move_on(before, place)
        self._diff.show(self.selected)

    def _has_lost(self, before: Candidate) -> bool:
        """It was withdrawn, and the row that slid under the cursor is of nobody's choosing."""
        is_withdrawn = self.view.now.by_id[before.id].stage is Status.WITHDRAWN
        held = self._directives.selected
        return is_withdrawn and not (held and held.id == before.id)

    def _move_on(self, before: Candidate, place: int) -> None:
        """To the next that awaits approval, rather than down the table after a rejected one."""
        now = self.view.now
        after = now.by_id[before.id]
        if before.status is Status.AWAITING and after not in now.awaiting and now.awaiting:
            later = (each for each in now.awaiting if each.id > before.id)
            self._directives.go_to(next(later, now.awaiting[0]).id)
        elif after.stage in (Status.REJECTED, Status.DROPPED) and not self._came_to_nothing(after):
            self._directives.place(place)

    def _came_to_nothing(self, draft: Candidate) -> bool:
        """The engine dropped it, so whoever was watching it has yet to read why."""
        return any(each.kind == "warning" for each in self.view.store.journal.about(draft.id))

    def go_to(self, number: int) -> None:
        """In whichever list shows it, or else through the filter."""
        self._is_following = False
        for each in (self._list, self._directives, self._islands):
            if each.go_to(number):
                self._use(each)
                each.focus()
                break
        else:
            self._use(self._directives)
            self._directives.focus()
            self.call_later(self.set_filter, f"#{number}")
        self.on_moved()

    async def on_event(self, event: events.Event) -> None:
        """The cursor follows what matters most until a person is at work, and then stays put."""
        if isinstance(event, events.Key | events.MouseDown):
            self._is_following = False
        await super().on_event(event)

    def on_moved(self) -> None:
        self._is_following = False
        self._diff.show(self.selected)
        self.show_hints()

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, CandidateRows) and self.focused is not self._list:
            self._use(self.focused)
            self.on_moved()

    def action_pane(self, name: str) -> None:
        is_zoomed = self.has_class("zoomed")
        self.set_classes("")
        self.set_focus(self.query_one(f"#{name}"))
        self._zoom(is_zoomed)

    def action_next_pane(self, step: int) -> None:
        """Textual's own passes over the panes that a zoom hides."""
        pane = self.focused and self.focused.id
        index = _PANES.index(pane) + step if pane in _PANES else 0
        self.action_pane(_PANES[index % len(_PANES)])

    def action_zoom(self) -> None:
        self._zoom(not self.has_class("zoomed"))

    def _zoom(self, is_on: bool) -> None:
        pane = self.focused.id if self.focused else None
        self.set_classes(f"zoomed on-{pane}" if is_on and pane else "")
        self._islands.shows_all = is_on and pane == "islands"
        self._islands.reload()

    def leave(self) -> None:
        self._zoom(False)
        self._untick()

    def _untick(self) -> None:
        if self._directives.ticked:
            self._directives.ticked.clear()
            self._directives.refresh()
            self.show_hints()

    def action_tick(self) -> None:
        if self._list is self._directives:
            self._directives.tick()

    def action_champion(self) -> None:
        if champion := self.view.now.champion:
            self.go_to(champion.id)
        else:
            self.tell("there is no champion yet")

    def action_scroll_diff(self, step: int) -> None:
        self._diff.action_move(step)
