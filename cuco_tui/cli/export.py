"""`cuco export`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cuco_tui.cli import options

if TYPE_CHECKING:
    from engine.store.records import Candidate
    from engine.store.store import Store

_Made = tuple[dict[str, str], str]  # for JSON, and in words


@click.command(short_help="Write a candidate as plain CUDA, or as one commit.")
@options.optional_id
@click.option(
    "-o",
    "--output",
    "folder",
    type=click.Path(path_type=Path),
    metavar="FOLDER",
    help="A new folder.  [default: SESSION-ID]",
)
@click.option("--branch", metavar="NAME", help="Make this branch instead: HEAD and one commit.")
@options.session
@options.as_json
def export(
    number: int | None, folder: Path | None, branch: str | None, session: str | None, as_json: bool
) -> None:
    """Write ID, by default the champion, as a folder that `make` builds without this tool.

    Nothing is overwritten, and your working tree, index and HEAD are left as they are.
    """
    from cuco_tui.cli import output
    from engine.results.lineage import passed_candidate
    from engine.store.records import SEED_ID

    if folder and branch is not None:
        raise click.UsageError("Give --output or --branch, not both.")
    store = options.open_store(session)
    candidate = passed_candidate(store, number)
    if number is None and candidate.id == SEED_ID:
        _warn("nothing has beaten the seed, so it is the champion")
    if branch is None:
        made, words = _to_folder(store, candidate, folder)
    else:
        made, words = _to_branch(store, candidate, branch)
    if as_json:
        output.print_json(
            {"id": candidate.id, "folder": None, "branch": None, "commit": None} | made
        )
    else:
        output.print_line(words)


def _to_folder(store: "Store", candidate: "Candidate", folder: Path | None) -> _Made:
    from engine.results.folder import export_folder

    folder = folder or Path(f"{store.setup.name}-{candidate.id}")
    export_folder(store, candidate, folder)
    words = f"Wrote #{candidate.id} to {folder}. Its README.md says how to use it."
    return {"folder": str(folder)}, words


def _to_branch(store: "Store", candidate: "Candidate", branch: str) -> _Made:
    from engine.results.branch import export_branch

    squashed = export_branch(store, candidate, branch)
    for path in squashed.kept:
        _warn(f"{path} has changed since #{candidate.id} was verified, and is kept as it is")
    if squashed.in_the_way:
        _warn(f"git will not merge it over your uncommitted {', '.join(squashed.in_the_way)}")
    take = _merging(branch, squashed.in_the_way, store.root)
    words = f"Wrote #{candidate.id} as {squashed.commit[:12]} on {branch}. `{take}` takes it."
    return {"branch": branch, "commit": squashed.commit}, words


def _warn(text: str) -> None:
    from cuco_tui.cli.output import print_line

    print_line(f"warning: {text}", stderr=True)


def _merging(branch: str, in_the_way: list[str], root: Path) -> str:
    """It starts from the root, because a stash removes the folders that it empties."""
    from engine.history.gitrepo import GitRepo

    merge = f"git merge {shlex.quote(branch)}"
    if not in_the_way:
        return merge
    move = "" if Path.cwd() == root else f"cd {shlex.quote(str(root))} && "
    if GitRepo(root).head() is None:  # git cannot stash until there is a commit
        return f"{move}git reset -q {shlex.quote(branch)} -- && git stash"
    return f"{move}git stash -u -- {shlex.join(in_the_way)} && {merge}"
