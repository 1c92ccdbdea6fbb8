"""An evaluator that writes two files. The best guess scores zero, and the others less."""

import argparse
import json
import runpy
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--program_path")
parser.add_argument("--results_dir", type=Path)
flags = parser.parse_args()

guess = runpy.run_path(flags.program_path)["GUESS"]
answer = int(Path("answer.txt").read_text())
metrics = {
    "combined_score": float("nan") if guess == 5 else -abs(guess - answer),
    "public": {"time_ms": guess * 2},
    "private": {"hint": "held-" + "back"},
    "text_feedback": "Go higher." if guess < answer else "No higher.",
}
print(metrics)
(flags.results_dir / "metrics.json").write_text(json.dumps(metrics))
verdict = {"correct": guess != 4, "error": "four is unlucky"}
(flags.results_dir / "correct.json").write_text(json.dumps(verdict))
