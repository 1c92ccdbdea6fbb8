"""Each key of config.toml. Its values and default are the code's, and its meaning is written in
meanings.toml."""

import json
import tomllib
from pathlib import Path

from docs.generate.markdown import table
from engine.config import Config

_MEANINGS = Path(__file__).with_name("meanings.toml")
_KINDS = {"string": "text", "array": "a list", "object": "a table", "boolean": "true or false"}


def _values(schema, definitions):
    schema = schema.get("anyOf", [schema])[0]  # the other is None, which TOML cannot say
    schema = definitions.get(schema.get("$ref", "").rpartition("/")[2], schema)
    if "enum" in schema:
        return ", ".join(f"`{each}`" for each in schema["enum"])
    if schema["type"] in _KINDS:
        return _KINDS[schema["type"]]
    low = schema.get("minimum", f"above {schema.get('exclusiveMinimum')},")
    if "maximum" not in schema:
        return f"{low} or more"
    return f"{low} {'to' if 'minimum' in schema else 'up to'} {schema['maximum']:,.0f}"


def settings():
    meanings, schema = tomllib.loads(_MEANINGS.read_text()), Config.model_json_schema()
    parts = []
    for name, defaults in Config().model_dump(mode="json", warnings=False).items():
        if odd := defaults.keys() ^ meanings.get(name, {}).keys():
            raise SystemExit(f"{_MEANINGS} and the code differ in [{name}]: {', '.join(odd)}")
        keys = Config.model_fields[name].annotation.model_json_schema()["properties"]
        rows = [
            (
                f"`{key}`",
                "" if default in (None, [], {}) else f"`{json.dumps(default)}`",
                _values(keys[key], schema["$defs"]),
                meanings[name][key],
            )
            for key, default in defaults.items()
        ]
        parts += [f"### [{name}]", table(("Key", "Default", "Values", "Meaning"), rows)]
    return parts
