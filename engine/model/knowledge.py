"""Chooses the cards that a prompt needs, from ours and the user's. See docs/reference/models.md."""

import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal, TypeVar

from pydantic import BeforeValidator

from engine.errors import InputError
from engine.resources import bundled
from engine.space import directive as space
from engine.space.directive import Directive
from engine.tomlfile import Table, parse_toml

Task = Literal["directive", "set-up", "code"]

MOST_CARD_BYTES = 32_000
MOST_OWN_BYTES = 64_000

_MANUAL = "docs/reference/models.md"
_FENCE = re.compile(r"^\+\+\+[ \t]*$", re.MULTILINE)
_NEWEST = (1 << 30,)


@dataclass(frozen=True)
class Need:
    task: Task
    directive: Directive | None = None
    nccl: tuple[int, int, int] | None = None  # None is the emulator, which has the newest
    hardware: str = ""
    link: str | None = None
    findings: tuple[str, ...] = ()  # their kinds
    preset: str | None = None


def _as_texts(value: object) -> list[str]:
    return [str(each) for each in (value if isinstance(value, list) else [value])]


def _as_version(value: object) -> tuple[int, ...]:
    if not isinstance(value, str) or not re.fullmatch(r"\d{1,4}(\.\d{1,4}){1,2}", value):
        raise ValueError('it must be a version in quotes, such as "2.30.5"')
    return tuple(map(int, value.split(".")))


T = TypeVar("T")
OneOf = Annotated[tuple[T, ...], BeforeValidator(_as_texts)]
Version = Annotated[tuple[int, ...], BeforeValidator(_as_version)]


class Conditions(Table):
    """Each key that is given must hold, by any one of its values."""

    task: OneOf[Task] = ()
    since: Version = ()
    before: Version | None = None
    hardware: OneOf[str] = ()
    link: OneOf[Literal["hbm", "pcie"]] = ()
    finding: OneOf[str] = ()
    preset: OneOf[str] = ()
    backend: OneOf[space.Backend] = ()
    placement: OneOf[space.Placement] = ()
    completion: OneOf[space.Completion] = ()
    scope: OneOf[space.Scope] = ()
    issuer: OneOf[space.Issuer] = ()
    granularity: OneOf[space.Granularity] = ()
    ordering: OneOf[space.Ordering] = ()
    contexts: OneOf[space.Contexts] = ()

    def hold(self, need: Need, directive: Directive | None) -> bool:
        nccl = need.nccl or _NEWEST
        if nccl < self.since or (self.before and nccl >= self.before):
            return False
        facts: dict[str, tuple[object, ...]] = {
            "task": (need.task,),
            "hardware": tuple(w for w in self.hardware if w.lower() in need.hardware.lower()),
            "link": (need.link,),
            "finding": need.findings,
            "preset": (need.preset,),
            **{name: (getattr(directive, name, None),) for name in space.NAMED_VALUES},
        }
        asked = ((getattr(self, key), values) for key, values in facts.items())
        return all(not wanted or set(wanted) & set(values) for wanted, values in asked)


class FrontMatter(Conditions):
    order: int = 100
    either: tuple[Conditions, ...] = ()

    def hold(self, need: Need, directive: Directive | None) -> bool:
        alternatives = [each.hold(need, directive) for each in self.either]
        return super().hold(need, directive) and any(alternatives or [True])


@dataclass(frozen=True)
class Card:
    name: str
    text: str
    front: FrontMatter


@dataclass(frozen=True)
class Shelf:
    cards: tuple[Card, ...]
    warnings: tuple[str, ...]


def choose_cards(need: Need, own_folder: Path | None) -> Shelf:
    """The user's cards are read afresh, and nothing that is wrong with them raises."""
    own, warnings = _own_cards(own_folder) if own_folder else ([], [])
    own, too_many = _within_allowance(own, need)
    by_name = {card.name: card for card in (*bundled_cards(), *own)}
    chosen = [card for card in by_name.values() if _is_needed(card, need)]
    return Shelf(tuple(sorted(chosen, key=_place)), tuple(map(_encodable, warnings + too_many)))


@cache
def bundled_cards() -> tuple[Card, ...]:
    return tuple(sorted(map(_read_card, bundled("knowledge").glob("*.md")), key=_place))


def _place(card: Card) -> tuple[int, str]:
    return card.front.order, card.name


def _is_needed(card: Card, need: Need) -> bool:
    directives = [need.directive]
    if need.directive is None and need.task != "directive":  # it may use either device backend
        directives = [Directive.of(backend=each) for each in ("lsa", "gin")]
    return bool(card.text) and any(card.front.hold(need, each) for each in directives)


def _within_allowance(cards: list[Card], need: Need) -> tuple[list[Card], list[str]]:
    kept, warnings, left = [], [], MOST_OWN_BYTES
    for card in sorted(cards, key=_place):
        size = len(card.text.encode()) if _is_needed(card, need) else 0
        if size <= left:
            kept.append(card)
            left -= size
        else:
            warnings.append(
                f"A card is skipped: {card.name}.md takes yours over {MOST_OWN_BYTES:,} bytes in "
                f"one prompt. Say when each is needed; {_MANUAL} shows how."
            )
    return kept, warnings


def _own_cards(folder: Path) -> tuple[list[Card], list[str]]:
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix == ".md")
    except FileNotFoundError:
        return [], []
    except OSError as error:
        return [], [f"Your cards are skipped: {folder}: {error.strerror}."]
    cards, warnings = [], []
    for path in (path for path in paths if not path.name.startswith(".")):  # editors' own files
        try:
            _check_is_plain(path)
            cards.append(_read_card(path))
        except InputError as error:
            warnings.append(f"A card is skipped: {error.cause}. {error.remedy}")
        except OSError as error:
            warnings.append(f"A card is skipped: {path}: {error.strerror}.")
    return cards, warnings


def _check_is_plain(path: Path) -> None:
    """Cards are sent to a provider, so a cloned repository may not point them at other files."""
    folder = Path(os.path.realpath(path.parent.parent), path.parent.name)
    if not Path(os.path.realpath(path)).is_relative_to(folder):
        raise InputError(f"{path} is reached by a link that leaves its folder", "Copy it there.")
    if not path.is_file():
        raise InputError(f"{path} is not a file", "Remove it.")


def _read_card(path: Path) -> Card:
    text = _read_text(path)
    if not _FENCE.match(text):
        return Card(_encodable(path.stem), text, FrontMatter())
    _, head, *body = _FENCE.split(text, maxsplit=2)
    if not body:
        raise InputError(f"{path}: its front matter never ends", "Close it with a line of +++.")
    front = parse_toml(head.encode(), path, FrontMatter, _MANUAL)
    return Card(_encodable(path.stem), body[0].strip(), front)


def _read_text(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(MOST_CARD_BYTES + 1)
    if len(data) > MOST_CARD_BYTES:
        raise InputError(f"{path} is over {MOST_CARD_BYTES:,} bytes", "Shorten or split it.")
    text = data.decode("utf-8-sig", errors="surrogateescape")
    if re.search("[\0\udc80-\udcff]", text):
        raise InputError(f"{path} is not UTF-8 text", "Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", text).strip()


def _encodable(text: str) -> str:
    """A file's name need not be UTF-8, and a prompt and the store must be."""
    return text.encode(errors="replace").decode()
