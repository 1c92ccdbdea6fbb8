"""Reads a TOML file into a model, with errors that name the file, the line, the key and the fix."""

import codecs
import re
import tomllib
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from enum import Enum
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, ValidationInfo, field_validator
from pydantic_core import ErrorDetails

from engine.errors import InputError, as_listed, choices
from engine.limits import MAX_FILE_BYTES, MAX_SETTINGS_BYTES, in_units

_Location = tuple[int | str, ...]
_WIDE_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
# A comment or a string of any kind, closed or not.
_QUOTED = (
    r"#.*"
    r'|"""(?:[^"\\]|\\(?s:.)|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?'
    r"|'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*'?"
)
_ENDLESS_KEY = re.compile(r"(?:\.[\w \t-]*+){32}")  # tomllib takes quadratic memory for one
_TOO_LARGE = "a whole number of over 64 bits"


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _option_as_listed(cls, value: object, info: ValidationInfo) -> object:
        if not isinstance(value, str):
            return value
        return as_listed(value, _options(cls.model_fields[str(info.field_name)].annotation))


T = TypeVar("T", bound=Table)


def read_bytes(path: Path, most: int = MAX_FILE_BYTES) -> bytes:
    """Of a file that should be text. It may be a pipe, which has no size to ask for."""
    try:
        with path.open("rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise InputError(
            f"{path}: {error.strerror}", "Check the file's name and permissions."
        ) from None
    check_size(str(path), len(data), most)
    if data.startswith(_WIDE_MARKS) or re.match(rb"(\0[\t-~]){2}|([\t-~]\0){2}", data):
        raise InputError(
            f"{path}:1: it is saved as UTF-16 or UTF-32, which compilers and git do not read",
            "Open it in an editor, and save the whole file as UTF-8.",
        )
    return data


def check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(
            f"{name} is over {in_units(most)}, the limit for such a file",
            "Check that it is the file you meant, and split it if so. See docs/limits.md.",
        )


def read_toml(path: Path, model: type[T], manual: str) -> T:
    return parse_toml(read_bytes(path, MAX_SETTINGS_BYTES), path, model, manual)


def parse_toml(data: bytes, path: Path, model: type[T], manual: str) -> T:
    text = data.decode("utf-8-sig", errors="replace")
    try:
        return model.model_validate(_load(path, text))
    except ValidationError as error:
        # A misspelt key is also a missing one; the misspelling is the more useful to hear of.
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
        cause, remedy = _explain(model, problem)
        number = _line_of(text, problem["loc"])
        raise InputError(
            f"{path}: {cause}" + (f" (line {number})" if number else ""),
            remedy or f"Correct it; {manual} describes every key.",
        ) from None


def _load(path: Path, text: str) -> dict[str, Any]:
    too_deep = InputError(f"{path} nests too deeply", "Look for a run of brackets or dots in it.")
    if _ENDLESS_KEY.search(re.sub(_QUOTED, "", text)):
        raise too_deep
    try:
        table = tomllib.loads(text)
        problem = next(_unusable(table), None)
    except tomllib.TOMLDecodeError as error:
        raise _not_toml(path, text, str(error)) from None
    except RecursionError:
        raise too_deep from None
    except ValueError:  # Python's own limit on digits
        problem = _TOO_LARGE
    if problem:
        raise InputError(f"{path} holds {problem}", "Correct that value.")
    return table


def _unusable(value: object) -> Iterator[str]:
    """What tomllib takes, and no path, argument or size can be."""
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _unusable(each)
    elif isinstance(value, str) and "\0" in value:
        yield f"a NUL character in {value[:80]!r}"
    elif isinstance(value, int) and value.bit_length() > 64:
        yield _TOO_LARGE


def _not_toml(path: Path, text: str, complaint: str) -> InputError:
    """The character at fault may look like a good one, or not show at all."""
    at = re.search(r"at line (\d+), column (\d+)", complaint)
    line = text.split("\n")[int(at[1]) - 1].removesuffix("\r") if at else ""
    odd = line[int(at[2]) - 1 :][:1] if at else ""
    remedy = "Correct that line."
    if odd == "\r":
        line, remedy = "", "Its lines end with CR alone. Save it with LF or CRLF."
    elif not odd.isascii():
        remedy = f"That is a {unicodedata.name(odd, ascii(odd))}. Type the plain character."
    return InputError(f"{path} is not valid TOML: {complaint}", remedy, line)


def _options(annotation: object) -> list[str]:
    if isinstance(annotation, type) and issubclass(annotation, Enum):
        return [str(each.value) for each in annotation]
    if get_origin(annotation) is Literal:
        return [each for each in get_args(annotation) if isinstance(each, str)]
    return [option for each in get_args(annotation) for option in _options(each)]


def _explain(model: type[Table], problem: ErrorDetails) -> tuple[str, str | None]:
    key, location = _dotted(problem["loc"]), problem["loc"]
    if problem["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        usual = choices(str(location[-1]), _keys_in(schema, location[:-1]))
        return f"unknown key '{key}'", _home_of(schema, str(location[-1])) or usual
    message = problem["msg"].removeprefix("Value error, ")
    cause = f"{key}: {message}" if key else message
    if problem["type"] in ("literal_error", "enum"):
        valid = re.findall(r"'([^']*)'", problem["ctx"]["expected"])
        return cause, choices(str(problem["input"]), valid)
    if problem["type"] == "string_pattern_mismatch":
        return f"{key}: {problem['input']!r} is not a name", "Use ASCII letters, digits and `_`."
    if problem["type"] == "tuple_type" and isinstance(problem["input"], str):
        return f"{key} must be a list", f'Write {location[-1]} = ["{problem["input"]}"].'
    return cause, None


def _written(location: _Location) -> _Location:
    """Parts in angle brackets name the member of a union, and are no part of the file."""
    return tuple(part for part in location if not str(part).startswith(("<", "[key]")))


def _dotted(location: _Location) -> str:
    parts = [f"[{p + 1}]" if isinstance(p, int) else f".{p}" for p in _written(location)]
    return "".join(parts).lstrip(".")


def _line_of(text: str, location: _Location) -> int | None:
    """tomllib keeps no positions. So this finds the first statement that brings what is at
    `location`, or else its table."""
    ends, path = _statement_ends(text), _written(location)

    def is_there(end: int) -> bool:
        try:
            reduce(getitem, path, tomllib.loads(text[:end]))  # type: ignore[arg-type]
        except (LookupError, TypeError):
            return False
        return True

    while path and not is_there(len(text)):
        path = path[:-1]
    if not path:
        return None
    return text.count("\n", 0, ends[bisect_left(ends, True, key=is_there) - 1]) + 1


def _statement_ends(text: str) -> list[int]:
    """From 0. A statement is a line, unless a string or a bracket is open at its end."""
    ends, depth = [0], 0
    for token in re.finditer(rf"{_QUOTED}|[][{{}}\n]", text):
        depth += (token[0] in ("[", "{")) - (token[0] in ("]", "}"))
        if token[0] == "\n" and not depth:
            ends.append(token.end())
    return [*ends, len(text)]


def _home_of(schema: dict[str, Any], key: str) -> str | None:
    """For a key that is spelt right, and stands under the wrong heading."""
    if key in schema["properties"]:
        return f"'{key}' belongs at the top, above the first [table]."
    homes = [name for name in schema["properties"] if key in _keys_in(schema, (name,))]
    return f"'{key}' belongs under [{homes[0]}]." if homes else None


def _keys_in(schema: dict[str, Any], location: _Location) -> list[str]:
    """The keys that the table at `location` allows."""
    tables = schema.get("$defs", {})
    node = schema
    for part in location:
        if str(part).startswith("<"):
            node = tables.get(str(part).strip("<>"), node)
            continue
        inner = node.get("items") or node.get("additionalProperties")
        node = node.get("properties", {}).get(part) or inner or node
        node = node.get("anyOf", [node])[0]
        node = tables.get(node.get("$ref", "").rpartition("/")[2], node)
    return list(node.get("properties", {}))
