"""OpenEvolve, from a virtual environment of its own, on the same program."""

import json
import subprocess
from pathlib import Path

import click

from benchmarks.cost.meter import TALLY, Run, bare_environment, measure
from benchmarks.cost.mocks import chat_completions
from engine.workload.load import load_workload

_EVALUATOR = f"""
import os, zlib

def evaluate(program_path):
    with open(os.environ["{TALLY}"], "ab") as tally, open(program_path, "rb") as program:
        tally.write(b".")
        return {{"combined_score": 1 + zlib.crc32(program.read()) / 2**32}}
"""


def peer_name(python: Path) -> str:
    script = "from importlib.metadata import version; print(version('openevolve'))"
    done = subprocess.run([python, "-c", script], capture_output=True, text=True)
    if done.returncode:
        raise click.ClickException(f"{python} has no OpenEvolve\nInstall `openevolve` there.")
    return f"OpenEvolve {done.stdout.strip()}"


def run_peer(python: Path, folder: Path, count: int) -> Run:
    """With its defaults, but for the model's address and room for a program of this length."""
    folder.mkdir()
    (folder / "seed.cu").write_text(load_workload("moe").seed)
    (folder / "evaluator.py").write_text(_EVALUATOR)
    with chat_completions() as port:
        url = f"http://127.0.0.1:{port}/v1"
        settings = {
            "llm": {"api_base": url, "api_key": "dummy", "models": [{"name": "mock"}]},
            "max_code_length": 100_000,
            "evaluator": {"cascade_evaluation": False},
        }
        (folder / "config.yaml").write_text(json.dumps(settings))
        environment = bare_environment(folder) | {
            "OPENAI_API_KEY": "dummy",
            "OPENAI_API_BASE": url,
            "PYTHONPATH": str(Path(__file__).with_name("fence")),
            "COST_MOCK_PORT": str(port),
        }
        arguments = f"seed.cu evaluator.py --config config.yaml --iterations {count}".split()
        run = measure([python, "-m", "openevolve.cli", *arguments], folder, environment)
    if (evaluated := run.samples[-1].candidates) < count:
        raise click.ClickException(f"OpenEvolve evaluated only {evaluated} of {count} candidates")
    return run
