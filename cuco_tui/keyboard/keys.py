"""Every key of a session's screens, once. The bindings, the help and the palette come from here."""

import re
from typing import NamedTuple

from textual.binding import Binding, BindingType


class Key(NamedTuple):
    keys: str  # as Textual names them
    action: str
    meaning: str
    label: str = ""

    @property
    def shown(self) -> str:
        return self.label or self.keys


STEER = (
    Key("a", "approve", "Approve the selected, or all that are ticked"),
    Key("A", "approve_all", "Approve all that await"),
    Key("e", "edit", "Edit: then approve it, or seed it if it has run"),
    Key("x", "reject", "Reject or drop, with a reason"),
    Key("plus", "promote", "Promote to the head of the queue", "+"),
    Key("v", "veto", "Veto it and its descendants, or lift the veto"),
    Key("p", "pin", "Pin or ban values, or pin a whole directive"),
    Key("s", "seed", "Seed an island"),
    Key("n", "note", "Write a note to the model"),
    Key("b", "budget", "Change the budget"),
    Key("r", "review", "Change the review mode"),
    Key("u", "undo", "Undo the latest steering"),
)
ENGINE = (
    Key("P", "halt('paused')", "Pause, and free the GPU"),
    Key("S", "halt('stopped')", "Stop the search"),
    Key("R", "resume", "Resume"),
    Key("w", "app.choose_session", "Switch session, or start one"),
    Key("q,ctrl+c", "app.quit", "Quit; the engine goes on", "q"),
)
LOOK = (
    Key("enter", "page('details')", "Details: rationale, findings, commands, log"),
    Key("t", "page('timeline')", "Timeline of each rank, before and after"),
    Key("E", "page('explain')", "Explain: what each of its choices is worth"),
    Key("c", "page('chart')", "Chart of speed-up over time"),
    Key("T", "page('tree')", "Tree of lineage"),
    Key("L", "page('log')", "Log of events"),
    Key("M", "page('model')", "Model: every call, with its prompt, reply and cost"),
    Key("N", "page('summary')", "Summary of what the model has learnt; e edits it"),
    Key("d", "next_base", "Diff against the parent, the seed or the marked"),
    Key("m", "mark", "Mark, to compare others with"),
    Key("y", "copy", "Copy its source, and save it to a file"),
    Key("H", "write('report')", "Write a report on it, as an HTML page"),
    Key("X", "write('export')", "Export it as plain CUDA with a Makefile"),
    Key("question_mark", "page('help')", "Help: keys, marks and dimensions", "?"),
)
# Of the main screen.
FIND = (
    Key("asterisk", "champion", "Go to the champion", "*"),
    Key("slash", "filter", "Filter by words, such as 'gin failed', or by id", "/"),
    Key("z", "zoom", "Zoom the pane"),
)
# Those that are only named here belong to the panes.
MOVE = (
    ("j k g G", "Down, up, first, last; arrows and page keys too"),
    ("tab 1 2 3", "Change pane"),
    *((each.shown, each.meaning) for each in FIND),
    ("o", "From a page: show the selected candidate's diff"),
    ("!", "After t or E: measure the timeline, or explain"),
    ("space", "Tick a queued directive"),
    ("J K", "Scroll the diff, or a reply, from any pane"),
    ("[ ] h l", "In the diff: previous or next change, left, right"),
    (": ctrl+p", "Find a command by name"),
    ("esc", "Back"),
)


_COMMANDS = {
    "approve": "the key a",
    "calls": "the page M",
    "list": "The table",
    "log": "The log (L)",
    "resume": "the key R",
    "review": "The key r",
    "show": "Enter",
    "status": "the header",
    "stop": "the key S",
    "unveto": "The key v",
    "veto": "the key v",
}


def in_keys(remedy: str) -> str:
    """The engine's remedies name commands. No key changes the model, so those stay."""
    pattern = r"`cuco (\w+)(?![^`]*--(?:model|max-calls|provider|base-url|command))[^`]*`"
    return re.sub(pattern, lambda match: _COMMANDS.get(match[1], match[0]), remedy)


def bindings(*keys: Key) -> list[BindingType]:
    return [Binding(each.keys, each.action, each.meaning) for each in keys]
