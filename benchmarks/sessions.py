"""For benchmarks that read this repository's sessions."""

from collections.abc import Callable, Sequence
from contextlib import closing

import click

from engine.errors import CucoError
from engine.session.project import Project
from engine.store.store import Store

named = click.argument("names", metavar="SESSION...", nargs=-1, required=True)


def for_each(names: Sequence[str], read: Callable[[Store], None]) -> None:
    try:
        for name in names:
            with closing(Project.find().open(name)) as store:
                read(store)
    except CucoError as error:
        raise click.ClickException(f"{error.cause}\n{error.remedy}") from None
