"""A step described as stages and exchanges. This is all that the lowering knows of a workload."""

from itertools import combinations, pairwise, permutations
from typing import Annotated, Literal, Self

from pydantic import Discriminator, Field, Tag, model_validator

from engine.tomlfile import Table

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

# The constants that the rules define in a schedule.
RULES_CONSTANTS = frozenset(
    [
        "kBlockThreads",
        "kChunks",
        "kContexts",
        "kCopyBlocks",
        "kCopyDepth",
        "kCopyThreads",
        "kExchanges",
        "kIssuerThreads",
        "kParts",
        "kPieceRows",
        "kPriority",
        "kReady",
        "kSpareSms",
        "kTaper",
        "kTileRows",
        "kTilesPerPiece",
    ]
)


class Stage(Table):
    """Compute that runs once, after everything before it has arrived."""

    stage: Name
    control: bool = False


class Exchange(Table):
    """Rows that move between ranks, with the row-wise stages on either side."""

    exchange: Name
    pattern: Literal["all-to-all", "reply", "all-gather", "ring", "reduce-scatter"]
    route: Name | None = None
    source: Name = Field(alias="from")
    target: Name = Field(alias="to")
    before: tuple[Name, ...] = ()
    after: tuple[Name, ...] = ()
    control: bool = False
    independent: bool = False
    target_in_use: bool = False
    direct: Literal["before", "after"] | None = None
    gated: bool = False

    @model_validator(mode="after")
    def _fits_its_pattern(self) -> Self:
        if self.pattern == "reply":
            if self.route or self.before or self.independent or self.control:
                raise ValueError("a reply takes no route, before, independent or control")
        elif self.route is None:
            raise ValueError(f"an exchange with pattern '{self.pattern}' needs a route")
        if self.pattern == "ring" and self.source != self.target:
            raise ValueError("a ring passes blocks on in place, so 'from' and 'to' must be equal")
        if self.pattern == "reduce-scatter" and not self.after:
            raise ValueError("a reduce-scatter needs an 'after' stage that sums the slots")
        return self

    @model_validator(mode="after")
    def _can_be_fused(self) -> Self:
        if self.direct and not getattr(self, self.direct):
            raise ValueError(f"direct = '{self.direct}' needs a stage in '{self.direct}'")
        if self.direct == "before" and self.shares_source:
            raise ValueError("a stage stores to one place, and here every peer needs the rows")
        if self.direct == "after" and self.pattern == "reduce-scatter":
            raise ValueError(
                "a reduction reads several ranks' rows, so only 'before' can be direct"
            )
        if self.control and (self.direct or self.gated):
            raise ValueError("a control exchange is never overlapped, so it cannot be fused")
        if self.gated and not self.after:
            raise ValueError("gated needs a stage in 'after', which takes the gate")
        return self

    @property
    def shares_source(self) -> bool:
        """Whether every peer gets the same rows, which are then produced once."""
        return self.pattern in ("all-gather", "ring")


def _kind(step: object) -> str:
    """Either of two keys marks an exchange, so that a misspelt one is reported as such."""
    keys = step if isinstance(step, dict) else getattr(step, "__dict__", {})
    return "<Exchange>" if "exchange" in keys or "pattern" in keys else "<Stage>"


Step = Annotated[
    Annotated[Stage, Tag("<Stage>")] | Annotated[Exchange, Tag("<Exchange>")], Discriminator(_kind)
]


class Schedule(Table):
    steps: tuple[Step, ...] = Field(alias="step")
    tile_rows: int = Field(default=1, ge=1)
    leave_sms: Name | None = None

    @property
    def exchanges(self) -> list[Exchange]:
        return [step for step in self.steps if isinstance(step, Exchange)]

    @property
    def needs_copies(self) -> bool:
        """Even where stages can reach their peers, and control exchanges are swapped."""
        return any(not x.direct and (not x.control or x.pattern == "ring") for x in self.exchanges)

    @model_validator(mode="after")
    def _steps_fit_together(self) -> Self:
        names = [step.exchange for step in self.exchanges]
        if not names:
            raise ValueError("a schedule needs at least one exchange")
        if len(set(names)) < len(names):
            raise ValueError("two exchanges have the same name")
        for previous, step in pairwise((None, *self.steps)):
            if isinstance(step, Exchange):
                _check_neighbours(previous, step)
        for group in self.groups():
            if isinstance(group, list):
                _check_independence(group)
        for direct, other in permutations(self.exchanges, 2):
            _check_bypassed_buffer(direct, other)
        return self

    def groups(self) -> list[Stage | list[Exchange]]:
        """The steps, with exchanges that may overlap each other in one list."""
        groups: list[Stage | list[Exchange]] = []
        for step in self.steps:
            last = groups[-1] if groups else None
            if isinstance(step, Stage):
                groups.append(step)
            elif isinstance(last, list) and (step.pattern == "reply" or step.independent):
                last.append(step)
            else:
                groups.append([step])
        return groups

    def symbols(self) -> set[str]:
        """The names that the source must define."""
        names = {step.stage for step in self.steps if isinstance(step, Stage)}
        for step in self.exchanges:
            names |= {step.source, step.target, step.route or "", *step.before, *step.after}
        return (names | {self.leave_sms or ""}) - {""}


def _check_neighbours(previous: Stage | Exchange | None, step: Exchange) -> None:
    pattern = previous.pattern if isinstance(previous, Exchange) and not previous.control else None
    if step.pattern == "reply" and pattern != "all-to-all":
        raise ValueError(f"the reply '{step.exchange}' must directly follow an all-to-all")
    if step.independent and (pattern is None or step.control):
        raise ValueError(
            f"'{step.exchange}' is independent, so it must directly follow another exchange, "
            "and neither may be control"
        )


def _check_bypassed_buffer(step: Exchange, other: Exchange) -> None:
    bypassed = step.direct and (step.source if step.direct == "before" else step.target)
    if bypassed in (other.source, other.target):
        raise ValueError(
            f"'{step.exchange}' is direct, so its rows may never be in '{bypassed}', which "
            f"'{other.exchange}' uses too"
        )


def _check_independence(group: list[Exchange]) -> None:
    for first, second in combinations(group, 2):
        clashes = first.target in (second.source, second.target) or first.source == second.target
        is_its_reply = second.pattern == "reply" and group.index(second) == group.index(first) + 1
        if is_its_reply and (first.source == second.source or first.target == second.target):
            raise ValueError(
                f"the reply '{second.exchange}' may not use the same 'from' or the same 'to' as "
                f"'{first.exchange}', whose rows are still on their way"
            )
        if clashes and not is_its_reply:
            raise ValueError(
                f"'{first.exchange}' and '{second.exchange}' are marked independent, but one "
                "writes a buffer that the other uses"
            )
