"""Sessions on a made-up table of times, for testing everything around the cascade."""

import math
import re

from engine.clock.lanes import Lanes, Span, Track
from engine.evaluate.results import Comparison, Finding, Limit, MeasurementKey, Outcome, Timing
from engine.evaluate.statistics import measurement
from engine.machine.gpus import Gpu
from engine.machine.target import Target
from engine.space.directive import Backend, Directive
from engine.space.readback import stated_directive

GPU = Gpu("Paper GPU", "GPU-test", "sm_90")
SEED_MS = 4.0
# On moe these leave four directives, one for each completion, and one knob with four values.
FEW = "--pin", "backend=gin,placement=deferred,issuer=cta,contexts=1"
SETTINGS = 4


def table_ms(directive):
    """Best at gin, tile-pipelined, 6 chunks, signal, warp."""
    ms = {"host": 3.0, "copy-engine": 2.6, "lsa": 2.4, "gin": 2.2}[directive.backend]
    ms *= {"deferred": 1, "stream-split": 0.85, "tile-pipelined": 0.7}.get(directive.placement, 0.6)
    ms *= 1 + 0.05 * abs(math.log2((directive.chunks or 6) / 6))
    ms *= {"signal": 0.9, "signal-shadow": 0.93}.get(directive.completion, 1)
    return ms * (0.98 if directive.issuer == "warp" else 1)


def lacking_on(placing):
    slow = {each: "only GIN crosses" for each in Backend if each != "gin"}
    return slow if placing.link == "pcie" else {}


def timed(ms):
    return Outcome(measurements=[measurement([ms * 0.99, ms, ms * 1.01], [SEED_MS] * 3)])


class TableCascade:
    """Fails stream-split on every backend but GIN. A comment such as `// table: 0.5`
    multiplies a source's time, and `// table: unchecked` keeps it from the race check. A constant
    named kTable takes a fifth off for each doubling from 32."""

    def __init__(self, workload, lacking=None):
        self.workload = workload
        self.target = Target("shared-gpu", "hbm", 2, (GPU,), lacking or {})
        self.key = MeasurementKey(GPU.name, "no tools", "shared-gpu", "hbm", 2, {}, "made up")
        self.limit = None
        self.prepared, self.evaluated = [], []

    def prepare(self, source, is_probe=False):
        self.prepared.append(source)

    def adopt_seed(self):
        return Outcome() if "host" in self.target.lacking else timed(SEED_MS)

    def verify(self, source):
        return Outcome()

    def evaluate(self, source, to_beat, trusted):
        self.evaluated.append(source)
        directive = self.directive_of(source)
        if directive.placement == "stream-split" and directive.backend != "gin":
            finding = Finding("mismatch", "buf[i] = x[/tid] \x1b[31m")
            return Outcome(finding, log="[bold]log \x1b]0;title\x07 \udcff")
        factor = re.search(r"// table: ([\d.]+)", source)
        knob = re.search(r"kTable = (\d+)", source)
        ms = table_ms(directive) * (0.8 ** math.log2(int(knob[1]) / 32) if knob else 1)
        outcome = timed(ms * (float(factor[1]) if factor else 1))
        if "// table: unchecked" in source:
            outcome.flags.append(Finding("unchecked", "no race check: inline PTX is not emulated"))
        return outcome

    def profile(self, source):
        """It computes for the first two thirds of its time, and sends for the second half."""
        ms = table_ms(self.directive_of(source))
        kernel = Span(0, ms * 2 / 3, "kernel", "experts")
        put = Span(ms / 2, ms, "transfer", "put", 30_000_000)
        tracks = [Track(0, "stream 0", [kernel]), Track(0, "link to 1", [put])]
        return Lanes(self.key.hardware, ms, [[kernel[:2]]], [[put[:2]]], tracks, 0.95 * ms)

    def compare(self, source, others, trusted):
        own = self.evaluate(source, None, trusted).measurements[0].samples
        for outcome in (self.evaluate(each, None, trusted) for each in others):
            yield outcome.failure or Comparison(own, outcome.measurements[0].samples[::-1])

    def directive_of(self, source):
        return stated_directive(source) or Directive.of(backend="host")

    def measure_limit(self, compute, exchanges):
        return Limit(Timing(1.2, 1.1, 1.3), Timing(0.5, 0.4, 0.6), next(iter(exchanges)))

    def close(self):
        pass
