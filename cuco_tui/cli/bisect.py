"""`cuco bisect`."""

import math
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from cuco_tui.cli import options
from engine.errors import InputError

if TYPE_CHECKING:
    from engine.results.bisect import Answer, Trial
    from engine.store.records import Candidate
    from engine.store.store import Store


@click.command(short_help="Find the mutation that brought a gain, or that fails.")
@options.optional_id
@options.shape
@options.placing
@options.launching
@click.option(
    "--max-ms",
    type=options.Positive(),
    metavar="X",
    help="Find where the time crosses this.  [default: halfway to ID's]",
)
@click.option(
    "--min-score", type=float, metavar="X", help="Find where an evaluator's score crosses this."
)
@click.option("--build-only", is_flag=True, help="Only build, as against another NCCL_HOME.")
@click.option("--arch", metavar="sm_90", help="With --build-only.  [default: the card's]")
@options.program
@options.session
@options.as_json
def bisect(
    number: int | None,
    max_ms: float | None,
    min_score: float | None,
    session: str | None,
    as_json: bool,
    **flags: Any,
) -> None:
    """Bisect the lineage of ID, by default the champion, in a temporary worktree.

    Commits are judged by `cuco check`, as the session judged them but for the flags given here. If
    ID fails, this names the first that does. If it passes, it names the one that made the gain.

    Exits with 1 if commits that cannot be judged leave the answer open.
    """
    from cuco_tui.cli.rechecking import Rechecker
    from engine.results.bisect import Bisection
    from engine.results.lineage import lineage, passed_candidate
    from engine.results.worktree import temporary_worktree

    if max_ms and flags["build_only"]:
        raise click.UsageError("--max-ms needs a run, so it cannot go with --build-only.")
    context, store = click.get_current_context(), options.open_store(session)
    if min_score is not None:
        _check_min_score(store, min_score, max_ms)
    line = lineage(store, passed_candidate(store, number))
    if (tip := line[-1]).commit is None:
        raise InputError(f"#{tip.id} has no commit", f"`cuco approve {tip.id}` gives it one.")
    with temporary_worktree(store.root, tip.commit) as tree:
        checker = Rechecker(store, tree.folder, _given(context, flags), by_time=bool(max_ms))
        bisection = Bisection(line, tree, checker.judge)
        answer = bisection.run(max_ms, min_score)
    (_print_json if as_json else _print_words)(store, answer, bisection.trials)
    context.exit(1 if len(answer.suspects) > 1 else 0)


def _check_min_score(store: "Store", min_score: float, max_ms: float | None) -> None:
    if not store.progress().key.is_scored:
        raise click.UsageError("--min-score needs an evaluator. For a time, use --max-ms.")
    if max_ms:
        raise click.UsageError("Give --max-ms or --min-score, not both.")
    if not math.isfinite(min_score):
        raise click.UsageError("--min-score must be a finite number.")


def _given(context: click.Context, flags: dict[str, Any]) -> dict[str, Any]:
    """Those that the user wrote, under the names that `check` has for them too."""
    spelt = {each.name: each.opts[-1] for each in context.command.params}
    source_of = context.get_parameter_source
    return {spelt[k]: v for k, v in flags.items() if source_of(k) is ParameterSource.COMMANDLINE}


def _diff(store: "Store", answer: "Answer") -> str | None:
    from engine.history.diff import unified_diff

    return answer.before and unified_diff(store, answer.before.id, answer.suspects[-1].id)


def _print_json(store: "Store", answer: "Answer", trials: "dict[int, Trial]") -> None:
    from cuco_tui.cli import output
    from engine.results.lineage import changes

    found, before = answer.suspects[-1] if answer.suspects else None, answer.before
    changed = changes(before, found) if before and found else []
    output.print_json(
        {
            "kind": answer.kind,
            "message": answer.words,
            "candidate": found and found.as_json(store.progress().key),
            "before": before and before.id,
            "suspects": [each.id for each in answer.suspects],
            "changes": [{"name": name, "from": old, "to": new} for name, old, new in changed],
            "rationale": found and found.rationale,
            "diff": _diff(store, answer),
            "trials": [{"id": number} | trial.as_json() for number, trial in trials.items()],
        }
    )


def _print_words(store: "Store", answer: "Answer", trials: "dict[int, Trial]") -> None:
    from cuco_tui import describe
    from cuco_tui.cli import output
    from engine.results.lineage import changes_in_words

    if not answer.suspects:
        output.print_line(f"Nothing to find: {answer.words}.")
        return
    *unjudged, found = answer.suspects
    before, doubt = answer.before, ", ".join(f"#{each.id}" for each in unjudged)

    is_loss = answer.kind == "slowdown" and not trials[found.id].timing

    def result(each: "Candidate") -> str:
        return f"#{each.id} {trials[each.id]}"

    output.print_fields(
        [
            ("loss" if is_loss else str(answer.kind), f"#{found.id} {describe.title(found)}"),
            ("found as", answer.words),
            ("or else", (doubt and f"{doubt}, which could not be judged") or None),
            ("commit", str(found.commit)[:12]),
            ("before", before and result(before)),
            ("after", result(found)),
            ("changes", (before and "\n".join(changes_in_words(before, found))) or None),
            ("rationale", found.rationale or None),
            *(("finding", describe.finding(each)) for each in trials[found.id].findings),
        ]
    )
    if diff := _diff(store, answer):
        click.echo()
        output.print_code(diff, "diff")
