"""The text of each bundled profile, from the micro-benchmarks' times and the given figures."""

import json
import textwrap
from typing import Any

from benchmarks.micro import given
from benchmarks.micro.fit import STAGES, fit, profile_of
from benchmarks.micro.given import Figure, Sourced
from benchmarks.micro.measure import Micro


def profile_texts(micro: Micro, sms: int) -> dict[str, str]:
    hbm = fitted("hbm", micro, given.card(sms) | given.ONE_CARD)
    pcie = fitted("pcie", micro, hbm | given.THROUGH_HOST)
    card = micro.hardware
    shared, alone = {"shared_gpu": True}, {"ranks_per_node": 1}
    off_node = alone | {"backends": ["host", "copy-engine", "gin"]}
    profiles = {
        "shared-gpu-hbm": (f"Every rank on one {card}", shared, hbm),
        "shared-gpu-pcie": (
            f"Every rank on one {card}, joined through host memory",
            shared | alone | {"backends": ["gin"]},
            pcie,
        ),
        "nvlink": (
            f"Nodes of 8 x {card} on NVLink, each with a 400 Gb/s network card",
            {"ranks_per_node": 8},
            hbm | given.NVLINK,
        ),
        "roce": (f"One {card} in each node, on 400 Gb/s RoCE", off_node, hbm | given.ROCE),
    }
    return {
        name: preface(micro, layout)
        + text_of({"name": name, "description": description} | layout, figures)
        for name, (description, layout, figures) in profiles.items()
    }


def preface(micro: Micro, layout: dict[str, Any]) -> str:
    text = (
        "Written by `python -m benchmarks.profile fit`. docs/reference/clock.md describes every "
        "key. A figure marked `fitted` comes from the named micro-benchmarks, measured with two "
        f"ranks on one {micro.hardware} ({micro.toolchain}). No other figure is measured here: "
        "each names its published source, or says that it is assumed."
    )
    if not layout.get("shared_gpu"):
        text += (
            " Nothing was measured between two cards, so this profile as a whole has never been "
            "compared with the hardware that it describes."
        )
    return textwrap.fill(text, 100, initial_indent="# ", subsequent_indent="# ") + "\n"


def fitted(link: str, micro: Micro, known: Sourced) -> Sourced:
    figures = fit(link, micro, values(known))
    return known | {
        key: Figure(float(f"{figures[key]:.3g}"), f"fitted: {link} {stage.suite}")
        for stage in STAGES[link]
        for key in stage.guesses
    }


def values(figures: Sourced) -> dict[str, float]:
    return {key: figure.value for key, figure in figures.items()}


def text_of(heading: dict[str, Any], figures: Sourced) -> str:
    lines = [f"{key} = {json.dumps(value)}" for key, value in heading.items()]
    for name, table in profile_of(values(figures)).model_dump(exclude_unset=True).items():
        if isinstance(table, dict):
            lines += table_lines(name, table, figures)
    return "\n".join(lines) + "\n"


def table_lines(name: str, table: dict[str, Any], figures: Sourced) -> list[str]:
    if all(isinstance(inner, dict) for inner in table.values()):
        return [line for key in table for line in table_lines(f"{name}.{key}", table[key], figures)]
    own = {key: figures[f"{name}.{key}"] for key in table}
    return [
        "",
        f"[{name}]",
        *(f"{key} = {literal(f.value)} # {f.origin}" for key, f in own.items()),
    ]


def literal(value: float) -> str:
    return json.dumps(value).removesuffix(".0")
