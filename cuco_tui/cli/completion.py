"""Shell completion of the values that click cannot know. A person waits for each answer, so this
reads folders' names and loads neither a store nor a workload."""

import re
import tomllib
from collections.abc import Callable, Iterable
from pathlib import Path

import click
from click import shell_completion
from click.shell_completion import CompletionItem

from engine.resources import PROFILES, bundled
from engine.space.directive import DIMENSIONS, NAMED_VALUES
from engine.space.presets import PRESETS

_MANIFEST = "workload.toml"
_SOME_CHUNKS = (2, 4, 8, 16)


def _repository() -> Path:
    here = Path.cwd()
    return next((each for each in (here, *here.parents) if (each / ".git").exists()), here)


def _sessions(context: click.Context) -> Iterable[str]:
    if context.command.name == "run":  # there it names a new one
        return []
    return sorted(path.parent.name for path in _repository().glob(".cuco/sessions/*/created"))


def _workloads(context: click.Context) -> Iterable[str]:
    return sorted(path.parent.name for path in bundled("workloads").glob(f"*/{_MANIFEST}"))


def _profiles(context: click.Context) -> Iterable[str]:
    return sorted(path.stem for path in PROFILES.glob("*.toml"))


def _pairs(context: click.Context) -> Iterable[str]:
    values: dict[str, Iterable[object]] = {**NAMED_VALUES, "chunks": _SOME_CHUNKS}
    return [f"{dimension}={value}" for dimension in values for value in values[dimension]]


def _shapes(context: click.Context) -> Iterable[str]:
    """The presets of the workload on the command line, and its numbers as they stand."""
    # While the last option lacks its value, click leaves the arguments unparsed.
    name = context.params.get("workload") or next(iter(context.args), "")
    for folder in (_repository() / "workloads" / name, bundled("workloads") / name, Path(name)):
        try:
            manifest = tomllib.loads((folder / _MANIFEST).read_text("utf-8-sig"))
            numbers = manifest.get("shape", {}).items()
            return [*manifest.get("shapes", {}), *(f"{key}={value}" for key, value in numbers)]
        except (OSError, ValueError, TypeError, AttributeError):  # a command will say what is wrong
            continue
    return []


# By an option's flag, or by an argument as the usage line shows it.
_WORDS: dict[str, Callable[[click.Context], Iterable[str]]] = {
    "--session": _sessions,
    "--preset": lambda _: PRESETS,
    "--profile": _profiles,
    "--shape": _shapes,
    "[DIM]...": lambda _: DIMENSIONS,
    **dict.fromkeys(("--pin", "--directive", "DIM=VALUE...", "[DIM=VALUE]..."), _pairs),
    **dict.fromkeys(
        ("WORKLOAD", "[WORKLOAD]...", "WORKLOAD|PROGRAM.cu", "FILE|WORKLOAD", "FILE|NAME"),
        _workloads,
    ),
}
_LISTS = (_pairs, _shapes)


def _items(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    shown = parameter.make_metavar(context)
    find = _WORDS.get(parameter.opts[-1] if isinstance(parameter, click.Option) else shown)
    done = typed[: typed.rfind(",") + 1] if find in _LISTS else ""
    # A repository may be someone else's, and a shell would expand or print other characters.
    words = (
        [done + word for word in find(context) if re.fullmatch(r"[\w.=+-]+", word)] if find else []
    )
    items = [CompletionItem(word) for word in words if word.startswith(typed)]
    takes_path = re.search("FILE|WORKLOAD|PROGRAM", shown)
    # bash forgets the words that come before a request for files.
    return [CompletionItem(typed, type="file"), *items] if takes_path else items


class _Completer(shell_completion.ShellComplete):
    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        flag, equals, value = incomplete.partition("=")
        if not (flag.startswith("--") and equals):
            return super().get_completions(args, incomplete)
        items = super().get_completions([*args, flag], value)
        for item in (each for each in items if each.type == "plain"):
            item.value = f"{flag}={item.value}"
        return items


class _Bash(_Completer, shell_completion.BashComplete):
    """bash breaks a word at each `=`, and replaces only what follows the last."""

    def get_completion_args(self) -> tuple[list[str], str]:
        args, incomplete = super().get_completion_args()
        words: list[str] = []
        for word in (*args, incomplete):
            if words and word and (word == "=" or words[-1].endswith("=")):
                word = words.pop() + word
            words.append(word)
        return words[:-1], words[-1]

    def get_completions(self, args: list[str], incomplete: str) -> list[CompletionItem]:
        items = super().get_completions(args, incomplete)
        for item in items:
            item.value = item.value[incomplete.rfind("=") + 1 :]
        return items


class _Zsh(_Completer, shell_completion.ZshComplete):
    pass


class _Fish(_Completer, shell_completion.FishComplete):
    # click's script cuts an answer at its first comma.
    source_template = shell_completion.FishComplete.source_template.replace(
        'string split ","', 'string split --max 1 ","'
    )


class _Words(click.ParamType[str]):
    name = "text"

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value

    def shell_complete(
        self, ctx: click.Context, param: click.Parameter, incomplete: str
    ) -> list[CompletionItem]:
        return _items(ctx, param, incomplete)


def enable(group: click.Group) -> None:
    """Only for a process that a shell has asked to complete, and that will run no command."""
    for shell in (_Bash, _Zsh, _Fish):
        shell_completion.add_completion_class(shell)
    context = click.Context(group)
    for command in filter(
        None, (group.get_command(context, n) for n in group.list_commands(context))
    ):
        for parameter in (each for each in command.params if each.type is click.STRING):
            parameter.type = _Words()
