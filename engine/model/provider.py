"""What the engine needs of anything that answers prompts."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple, Protocol


@dataclass(frozen=True)
class Prompt:
    """One turn. No call continues another, so each can be repeated by itself."""

    stable: tuple[str, ...]  # what other calls share, the most widely shared first
    turn: str
    schema: dict[str, Any] | None = None  # for a reply in JSON; the turn must describe it too

    @property
    def text(self) -> str:
        return "\n\n".join((*self.stable, self.turn))


class Usage(NamedTuple):
    """In tokens. `input` leaves out those that were written to the cache or read from it."""

    input: int = 0
    output: int = 0
    cache_write: int = 0
    cache_read: int = 0


class Stop(StrEnum):
    COMPLETE = "complete"
    CUT_OFF = "cut-off"
    REFUSED = "refused"


@dataclass(frozen=True)
class Reply:
    text: str
    stop: Stop = Stop.COMPLETE
    usage: Usage | None = None  # None if the provider does not say
    detail: str = ""  # why it was cut off or refused


class Trouble(StrEnum):
    FATAL = "fatal"  # only a person can put it right: a key, a model's name, a spend limit
    OUTAGE = "outage"  # the same call may work later
    TOO_LONG = "too-long"  # a shorter prompt may work


class ModelError(Exception):
    """No reply came. Its text never holds a key."""

    def __init__(
        self,
        trouble: Trouble,
        cause: str,
        remedy: str = "",
        *,
        retry_after: float | None = None,
        may_be_billed: bool = False,
        usage: Usage | None = None,
    ) -> None:
        """`usage` is what had been reported by then; its output count is not final."""
        super().__init__(cause)
        self.trouble, self.cause, self.remedy = trouble, cause, remedy
        self.retry_after, self.may_be_billed, self.usage = retry_after, may_be_billed, usage


class AbandonedError(Exception):
    """Raised by `on_text` to end a call. A provider cleans up and lets it through."""


class Provider(Protocol):
    caches: bool  # if so, one call should begin its reply before others are sent

    def ask(self, model: str, prompt: Prompt, on_text: Callable[[str], None]) -> Reply:
        """One attempt, with no retries; several threads may call it at once. `on_text` gets each
        piece of the reply, and '' for other signs of life. Raises ModelError."""

    def close(self) -> None:
        """Ends the calls in flight, from any thread."""
