"""Switching between a repository's sessions."""

from contextlib import closing
from functools import partial
from typing import TYPE_CHECKING

from cuco_tui import describe
from cuco_tui.dialogs.base import Item, Menu
from engine.errors import CucoError, as_cuco_errors
from engine.session.liveness import live_progress
from engine.session.project import Project

if TYPE_CHECKING:
    from cuco_tui.app import CucoApp


def session_menu(app: "CucoApp") -> Menu:
    names = app.project.session_names()[::-1]
    items = [Item("n", "a new session", "", app.show_start)]
    for number, name in enumerate(names, 1):
        key = str(number) if number < 10 else ""
        items.append(Item(key, name, _summary(app.project, name), partial(app.attach, name)))
    current = app.view.now.setup.name if app.view else None
    return Menu("Sessions", items, names.index(current) + 1 if current in names else 0)


def _summary(project: Project, name: str) -> str:
    try:
        with as_cuco_errors(), closing(project.open(name)) as store:
            progress, best = live_progress(store), store.champion()
    except CucoError as error:
        return error.cause
    state = "dead" if progress.has_died else progress.state
    measured = best.measurement if best else None
    result = f"{describe.result(measured)}, {progress.key.timing}" if measured else ""
    return f"{state:9} {result}"
