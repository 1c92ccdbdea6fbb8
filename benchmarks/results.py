"""What the clock's two benchmarks share: measuring link by link, and reading the result back."""

import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

import click
from pydantic import BaseModel, Field, ValidationError

from engine.errors import CucoError
from engine.evaluate.results import RejectedError

LINKS = ("hbm", "pcie")
FOLDER = Path(__file__).with_name("measured")
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)

Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Results(BaseModel):
    hardware: str
    toolchain: str


R = TypeVar("R", bound=Results)


def print_measured(measure: Callable[[str, dict[str, Any]], None], links: Sequence[str]) -> None:
    """GPU time is dear, so whatever was measured is printed, however the run ends."""
    results: dict[str, Any] = {}
    failures = []
    try:
        for link in links or LINKS:
            try:
                measure(link, results)
            except CucoError as error:
                failures.append(f"{link}: {error.cause}\n{error.detail or error.remedy}")
            except RejectedError as error:
                failures.append(f"{link}: {error}\n{error.log}")
    finally:
        print(json.dumps(results))
    if failures:
        sys.exit("\n".join(failures))


def read_results(path: Path, model: type[R], benchmark: str, command: str = "measure") -> R:
    try:
        return model.model_validate_json(path.read_bytes())
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise click.ClickException(
            f"{path}: {where}: {problem['msg']}\n"
            f"Give the whole output of `python -m benchmarks.{benchmark} {command}`."
        ) from None
