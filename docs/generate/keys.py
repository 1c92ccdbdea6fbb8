"""The interface's keys, as its help lists them."""

from cuco_tui.keyboard.keys import ENGINE, LOOK, MOVE, STEER
from docs.generate.markdown import table


def keys():
    groups = {
        "To steer": [(each.shown, each.meaning) for each in STEER],
        "For the engine": [(each.shown, each.meaning) for each in ENGINE],
        "To look": [(each.shown, each.meaning) for each in LOOK],
        "To move": MOVE,
    }
    return [
        table(
            ("Key", title),
            [(" ".join(f"`{k}`" for k in shown.split()), meaning) for shown, meaning in rows],
        )
        for title, rows in groups.items()
    ]
