"""The engine's remedies name commands. In the interface they name what does the same there."""

import re

_KEYS = {"approve": "a", "resume": "R", "review": "r", "stop": "S", "unveto": "v", "veto": "v"}
_PLACES = {
    "calls": "the page M",
    "list": "the table",
    "log": "the log (L)",
    "show": "Enter",
    "status": "the header",
}
# No key stands for a command with other flags, or for one that is to be run somewhere else.
_COMMAND = re.compile(
    r"(?P<run>\b[Rr]un )?`cuco (?P<name>\w+)(?![^`]*--(?!budget|candidates))[^`]*`(?! in )"
)


def in_keys(remedy: str) -> str:
    return _COMMAND.sub(_translated, remedy)


def _translated(match: re.Match[str]) -> str:
    name, run = match["name"], match["run"]
    if name in _KEYS:
        words = f"{'press' if run else 'the key'} {_KEYS[name]}"
    elif name in _PLACES:
        words = f"{'see ' if run else ''}{_PLACES[name]}"
    else:
        return match[0]
    before = match.string[: match.start()]
    return words[0].upper() + words[1:] if not before or before.endswith(". ") else words
