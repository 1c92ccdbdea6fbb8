"""Checks the seed, whose outputs judge everything else, against the workload's own float64 code."""

import secrets
import traceback
from typing import Any

import numpy as np

from engine.errors import InputError
from engine.evaluate.referee import mismatch
from engine.evaluate.results import Finding, RejectedError
from engine.evaluate.tensors import Tensor
from engine.evaluate.worker import Case, Tensors, Worker
from engine.workload.load import Workload


def check_against_float64(workload: Workload, seed: Worker, case: Case) -> None:
    key = secrets.randbits(64)
    inputs = seed.inputs(case, key)
    compare_with_float64(workload, case, inputs, seed.run(case, [key]).outputs[0])


def compare_with_float64(workload: Workload, case: Case, inputs: Tensors, actual: Tensors) -> None:
    expected = float64_outputs(workload, case, inputs)
    if problem := mismatch(actual, expected, workload.spec.tolerances(against_float64=True)):
        message = f"it disagrees with {workload.spec.reference} ({case}): {problem}"
        raise RejectedError(Finding("mismatch", message))


def float64_outputs(workload: Workload, case: Case, inputs: Tensors) -> Tensors:
    name = str(workload.spec.reference)
    arrays = [{key: t.values().astype(np.float64) for key, t in rank.items()} for rank in inputs]
    module: dict[str, Any] = {"__name__": "reference"}
    try:
        exec(compile(workload.files[name], name, "exec"), module)
        return [
            {key: Tensor("f64", np.ravel(array).astype(np.float64)) for key, array in rank.items()}
            for rank in module["reference"](case.shape, arrays)
        ]
    except Exception as error:  # noqa: BLE001 (it is the user's code, and may raise anything)
        raise InputError(
            f"{workload.folder / name} failed: {error!r}",
            "It must define reference(shape, inputs); see docs/reference/workloads.md.",
            "".join(traceback.format_exception(error, limit=-1)),
        ) from None
