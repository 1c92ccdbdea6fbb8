"""Calls an OpenEvolve evaluator, and writes what it returns as the other contract's two files.

The user's Python runs this file by its path, so it imports nothing of ours.
"""

import asyncio
import importlib.util
import inspect
import json
import os
import sys
import traceback
from pathlib import Path
from typing import Any


def _call(evaluator: Path, program: str) -> Any:
    sys.path[0] = str(evaluator.parent)
    spec = importlib.util.spec_from_file_location(evaluator.stem, evaluator)
    assert spec is not None
    assert spec.loader is not None
    # By name too, since a pool of processes finds its functions that way.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    result = module.evaluate(program)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


def _plain(value: Any) -> Any:
    """NumPy's numbers are no floats to `json`."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _translate(result: Any) -> "tuple[dict[str, Any], Any]":
    """The metrics, and the error if it reports one."""
    metrics, artifacts = getattr(result, "metrics", result), getattr(result, "artifacts", {})
    if not isinstance(metrics, dict):
        return {}, f"evaluate() returned a {type(result).__name__}, and no dict"
    public, artifacts = json.loads(json.dumps([metrics, artifacts], default=_plain, skipkeys=True))
    own = {name: public.pop(name, None) for name in ("private", "text_feedback", "error")}
    numbers = [each for each in public.values() if type(each) in (int, float)]
    mean = sum(numbers) / len(numbers) if numbers else None  # as OpenEvolve falls back on
    notes = [own["text_feedback"], *(f"{name}: {text}" for name, text in artifacts.items())]
    return {
        "combined_score": public.pop("combined_score", mean),
        "public": public,
        "private": own["private"],
        "text_feedback": "\n".join(map(str, filter(None, notes))),
    }, own["error"] if isinstance(own["error"], str) else None  # a number is a metric


def _main(evaluator: str, program: str, results: str) -> None:
    try:
        metrics, error = _translate(_call(Path(evaluator), program))
    except Exception as problem:  # noqa: BLE001 (the candidate may have raised anything)
        traceback.print_exc()
        metrics, error = {}, f"{type(problem).__name__}: {problem}"
    Path(results, "metrics.json").write_text(json.dumps(metrics))
    Path(results, "correct.json").write_text(json.dumps({"correct": not error, "error": error}))


if __name__ == "__main__":
    _main(*sys.argv[1:])
    sys.stdout.flush()
    os._exit(0)  # evaluators give up on a candidate's thread, which would then hold us up
