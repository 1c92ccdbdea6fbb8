"""Reads a TOML file into a model, with errors that name the file, the key and the fix."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from engine.errors import InputError, choices


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


T = TypeVar("T", bound=Table)


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}", "Check the file's name and permissions."
        ) from None


def read_toml(path: Path, model: type[T], manual: str) -> T:
    return parse_toml(read_bytes(path), path, model, manual)


def parse_toml(data: bytes, path: Path, model: type[T], manual: str) -> T:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        return model.model_validate(tomllib.loads(text))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}", "Correct that line.") from None
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the more useful to hear of.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        raise _explain(path, model, problem, manual) from None


def _explain(path: Path, model: type[Table], problem: ErrorDetails, manual: str) -> InputError:
    key = _dotted(problem["loc"])
    if problem["type"] == "extra_forbidden":
        valid = _keys_beside(model.model_json_schema(), problem["loc"])
        return InputError(f"{path}: unknown key '{key}'", choices(str(problem["loc"][-1]), valid))
    message = problem["msg"].removeprefix("Value error, ")
    where = f"{path}: {key}" if key else str(path)
    return InputError(f"{where}: {message}", f"Correct it; {manual} describes every key.")


def _dotted(location: tuple[int | str, ...]) -> str:
    """Parts in angle brackets name the member of a union, and are no part of the file."""
    parts = [f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in location]
    return "".join(part for part in parts if not part.startswith(".<")).lstrip(".")


def _keys_beside(schema: dict[str, Any], location: tuple[int | str, ...]) -> list[str]:
    """The keys that the table at `location` allows."""
    tables = schema.get("$defs", {})
    node = schema
    for part in location[:-1]:
        if str(part).startswith("<"):
            node = tables.get(str(part).strip("<>"), node)
            continue
        inner = node.get("items") or node.get("additionalProperties")
        node = node.get("properties", {}).get(part) or inner or node
        node = node.get("anyOf", [node])[0]
        node = tables.get(node.get("$ref", "").rpartition("/")[2], node)
    return list(node.get("properties", {}))
