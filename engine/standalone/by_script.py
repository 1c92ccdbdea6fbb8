"""A file in any language that the user's evaluator scores."""

import os
import re
import tempfile
from pathlib import Path

from engine.config import MeasureSettings
from engine.confine.limits import Allowance, half_the_memory
from engine.confine.sandbox import Box
from engine.emulate.race import Layout
from engine.errors import MachineError
from engine.evaluate.pool import holding
from engine.evaluate.results import Finding, Measurement, MeasurementKey, Outcome, RejectedError
from engine.machine import gpus
from engine.machine.placing import Placing
from engine.machine.shares import share_of
from engine.machine.target import Target
from engine.standalone.contracts import Contract, code_of, contract_of, data_of, digest_of
from engine.standalone.emulation import Emulation
from engine.standalone.judged import SelfJudged
from engine.standalone.running import run_to_end
from engine.standalone.scores import Scored, read_results
from engine.workload.bare import find_python
from engine.workload.blocks import encode
from engine.workload.load import Workload
from engine.writing import write_files

TARGET = "evaluator"
_WITHHELD = re.compile(
    r"(ANTHROPIC|CLAUDE|OPENAI|AZURE|GEMINI|GOOGLE|AWS)_.*"
    r"|(.*_)?((API)?KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)(_.*)?|TMPDIR|PWD",
    re.IGNORECASE,
)
_NO_MODULE = r"No module named '([\w.]+)'"
# A script may also mention an optional module that it did without, and then fail for another cause.
_TRACEBACK = re.compile(rf"^ModuleNotFoundError: {_NO_MODULE}", re.MULTILINE)
# The evaluator chooses the flags, ranks and arguments, so the emulator may have the wrong ones.
_MAY_BE_OURS = ("exit", "crash", "misuse", "out-of-range", "deadlock")


class ScriptedFile(SelfJudged):
    def __init__(
        self, workload: Workload, placing: Placing, settings: MeasureSettings, seed: int
    ) -> None:
        super().__init__(workload)
        self._script = workload.folder / str(workload.spec.evaluator)
        self._contract, self._seconds = contract_of(self._script), settings.run_timeout
        self._python = find_python(workload.spec.python, workload.folder)
        # An evaluator may import the seed, but we run other text in its place.
        self._code = [each for each in code_of(self._script) if each != workload.seed_path]
        self._version = digest_of(self._code)
        data = [each for each in data_of(self._code) if each != workload.seed_path]
        has_cards = workload.is_cuda and gpus.has_gpu()
        cards = share_of(gpus.find_gpus(), placing, 1) if has_cards else []
        self._is_one_of_many = placing.cluster.parallel > 1
        self.target = Target(TARGET, None, placing.ranks, tuple(cards), {})
        hardware = self._script.name + (f" on {cards[0].name}" if cards else "")
        version = f"version {digest_of([*self._code, *data])} of its files"
        self.key = MeasurementKey(
            hardware, version, TARGET, None, placing.ranks, {}, "self-reported"
        )
        self._emulation = None
        if workload.is_cuda:
            self._emulation = Emulation(workload, Layout(placing.ranks), seed, settings.timeout)
        self.last_ms: float | None = None

    def close(self) -> None:
        if self._emulation:
            self._emulation.close()

    def prepare(self, source: str, is_probe: bool = False) -> None:
        """Nothing starts early, since the evaluator may be timing on the processor."""

    def _screen(self, source: str) -> list[Finding]:
        return self._emulation.check_if_able(source, _MAY_BE_OURS) if self._emulation else []

    def _run_seed(self) -> Outcome:
        try:
            return self._measure(self.workload.seed)
        except RejectedError as error:
            if lacked := re.search(_NO_MODULE, str(error)) or _TRACEBACK.search(error.log):
                remedy = "Install it there, or name another Python with --python."
                raise MachineError(f"{self._python} lacks {lacked[1]}", remedy, error.log) from None
            raise

    def _run_once(self, source: str) -> Outcome:
        return Outcome(log=self._score(source).log)

    def _measure(self, source: str) -> Outcome:
        score, self.last_ms, log = self._score(source)
        return Outcome(measurements=[Measurement(score, None)], log=log)

    def _run_broken(self, broken: Workload) -> None:
        self._score(broken.seed)

    def _score(self, source: str) -> Scored:
        with tempfile.TemporaryDirectory(prefix="cuco-") as temporary:
            folder, name = Path(temporary), self.workload.spec.source
            copy, results = folder / "program", folder / "results"
            results.mkdir()
            write_files(copy, self.workload.files | {name: encode(source)})
            box = Box(folder, allowance=Allowance(half_the_memory()), has_gpu=True, is_walled=False)
            command, home = self._command(copy / name, results), self._script.parent
            with holding([gpu.uuid for gpu in self.target.gpus]):
                self._check_unchanged()
                ending = run_to_end(command, self._environment(), home, box, self._seconds)
            return read_results(results, ending)

    def _check_unchanged(self) -> None:
        if not all(map(Path.is_file, self._code)) or digest_of(self._code) != self._version:
            raise MachineError(
                f"{self._script}, or a module that it imports, has changed",
                "`cuco resume` scores the leaders again with it, and goes on.",
            )

    def _command(self, program: Path, results: Path) -> list[str | Path]:
        if self._contract is Contract.FUNCTION:
            caller = Path(__file__).with_name("call_evaluate.py")
            return [self._python, caller, self._script, program, results]
        python = [self._python] if self._contract is Contract.SCRIPT else []
        return [*python, self._script, "--program_path", program, "--results_dir", results]

    def _environment(self) -> dict[str, str]:
        env = {name: text for name, text in os.environ.items() if not _WITHHELD.fullmatch(name)}
        env = {"LC_ALL": "", "PYTHONDONTWRITEBYTECODE": "1", "PYTHONUNBUFFERED": "1"} | env
        if self.target.gpus and self._is_one_of_many:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.uuid for gpu in self.target.gpus)
        return self.workload.environment(env)
