"""The contents of workload.toml."""

import random
from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    StrictFloat,
    StrictInt,
    Tag,
    field_validator,
    model_validator,
)

from engine.limits import MAX_RANKS as MAX_RANKS
from engine.tomlfile import Table
from engine.workload.build import CUBLAS, Build, Environment
from engine.workload.stages import Name, Schedule

_HARNESS_KEYS = ("reference", "check_ranks", "shape", "shapes", "check", "outputs", "schedule")

Shape = dict[str, int | float]
Preset = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:-]*$")]
Ranks = Annotated[int, Field(ge=1, le=MAX_RANKS)]
Number = Annotated[
    Annotated[StrictInt, Tag("<Whole>")] | Annotated[StrictFloat, Tag("<Real>")],
    Discriminator(lambda value: "<Whole>" if isinstance(value, int) else "<Real>"),
]


class Range(Table):
    low: int = Field(alias="from")
    high: int = Field(alias="to")
    step: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _is_not_empty(self) -> Self:
        if self.low > self.high:
            raise ValueError("'from' is above 'to'")
        return self


CheckValue = Annotated[
    Annotated[Range, Tag("<Range>")] | Annotated[Number, Tag("<Number>")],
    Discriminator(lambda value: "<Range>" if isinstance(value, dict | Range) else "<Number>"),
]


class Output(Table):
    """An element may be off by tolerance * (its size + the output's root mean square)."""

    tolerance: float = Field(default=0, ge=0, lt=1)
    reference_tolerance: float | None = Field(default=None, ge=0, lt=1)


Width = tuple[Annotated[int, Field(ge=1)], Annotated[int, Field(ge=1)]]


class Emulator(Table):
    check: tuple[dict[Name, CheckValue], ...] = ()
    widths: dict[Name, Width] = Field(default_factory=dict)
    # A width that is 0 in the shape stands for one rank's share of the number named here.
    shares: dict[Name, Name] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _widths_rise(self) -> Self:
        for name in (name for name, (small, larger) in self.widths.items() if small >= larger):
            raise ValueError(f"the second width of '{name}' must be above the first")
        return self

    @model_validator(mode="after")
    def _shares_are_widths(self) -> Self:
        for name in (name for name in self.shares if name not in self.widths):
            raise ValueError(f"[emulator.shares] sets '{name}', which is not in [emulator.widths]")
        return self

    def real_width(self, name: str, shape: Shape, ranks: int) -> float:
        if name not in self.shares:
            return shape[name]
        share = shape[self.shares[name]] / ranks
        return min(shape[name] or share, share)


class Spec(Table):
    description: str = ""
    kind: Literal["harnessed", "standalone"] = "harnessed"
    source: str = "seed.cu"
    arguments: tuple[str, ...] = ()  # of a standalone program
    evaluator: str | None = None  # a script that scores the source, which is then in any language
    python: str | None = None  # that runs the evaluator
    reference: str | None = None
    ranks: Ranks = 2
    check_ranks: Ranks | None = None
    libraries: tuple[Literal["cublas"], ...] = ()
    build: Build = Build()
    environment: Environment = Field(default_factory=dict)
    shape: dict[Name, Number] = Field(default_factory=dict)
    shapes: dict[Preset, dict[Name, Number]] = Field(default_factory=dict)
    check: tuple[dict[Name, CheckValue], ...] = ()
    outputs: dict[str, Output] = Field(default_factory=dict)
    emulator: Emulator = Emulator()
    schedule: Schedule | None = None

    @field_validator("libraries", mode="before")
    @classmethod
    def _only_cublas(cls, names: object) -> object:
        if not isinstance(names, list):
            return names
        for name in (name for name in names if str(name).lower() != "cublas"):
            raise ValueError(f"only cublas goes here; name '{name}' in `libraries` under [build]")
        return ["cublas"] if names else []

    @model_validator(mode="after")
    def _checks_use_the_shape(self) -> Self:
        users: dict[str, Sequence[Mapping[str, object]]] = {
            "a [[check]]": self.check,
            "an [[emulator.check]]": self.emulator.check,
            "[emulator.widths]": (self.emulator.widths,),
            **{f"[shapes.{name}]": (preset,) for name, preset in self.shapes.items()},
            "[emulator.shares]": (dict.fromkeys(self.emulator.shares.values()),),
        }
        for user, tables in users.items():
            for name in (name for table in tables for name in table if name not in self.shape):
                raise ValueError(f"{user} sets '{name}', which [shape] does not have")
        return self

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        if self.arguments and not self.is_standalone:
            raise ValueError("'arguments' needs kind = \"standalone\"")
        if self.python and not self.evaluator:
            raise ValueError("'python' is for an evaluator, and there is none")
        for key in (key for key in _HARNESS_KEYS if self.is_standalone and getattr(self, key)):
            raise ValueError(f"'{key}' is for a harnessed workload, and this one is standalone")
        return self

    @property
    def is_standalone(self) -> bool:
        """It judges and times itself, or its evaluator does."""
        return self.kind == "standalone" or self.evaluator is not None

    @property
    def uses_cublas(self) -> bool:
        return any(name.lower() in CUBLAS for name in (*self.libraries, *self.build.libraries))

    def tolerances(self, against_float64: bool = False) -> dict[str, float]:
        """An output that is not listed is only moved, and must be exact."""
        return {
            name: output.reference_tolerance
            if against_float64 and output.reference_tolerance is not None
            else output.tolerance
            for name, output in self.outputs.items()
        }

    def draw_checks(self, rng: random.Random) -> list[Shape]:
        return self._draw(self.check, rng)

    def draw_emulated_checks(self, rng: random.Random) -> list[Shape]:
        return self._draw(self.emulator.check or self.check, rng) or [self.shape]

    def _draw(
        self, checks: Sequence[Mapping[str, Range | float]], rng: random.Random
    ) -> list[Shape]:
        def draw(value: Range | float) -> float:
            if isinstance(value, Range):
                return rng.randrange(value.low, value.high + 1, value.step)
            return value

        return [self.shape | {k: draw(v) for k, v in check.items()} for check in checks]
