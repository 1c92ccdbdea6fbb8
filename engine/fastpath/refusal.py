"""How the rules decline."""

from collections.abc import Iterator
from contextlib import contextmanager

from engine.errors import InputError


class NoRuleError(Exception):
    """The rules cannot be sure of a conversion. The text says why, in one line."""

    def __init__(self, reason: str, line: int | None = None) -> None:
        super().__init__(" ".join(reason.split()))
        self.line = line


class TooComplexError(InputError):
    def __init__(self, why: str) -> None:
        super().__init__(
            f"the program cannot be analysed: {why}",
            "Move what is no part of the step into another file. Or write the evolve blocks and "
            "workload.toml yourself, as docs/your-workload.md shows.",
        )


@contextmanager
def refusing_depth() -> Iterator[None]:
    """Much of the analysis recurses as the code nests."""
    try:
        yield
    except RecursionError:
        raise TooComplexError("it nests too deeply") from None
