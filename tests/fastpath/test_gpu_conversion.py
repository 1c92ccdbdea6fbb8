"""Both stages of each conversion on a real card, with real NCCL, against the seed's outputs."""

from contextlib import closing

import pytest

from engine.config import MeasureSettings
from engine.evaluate.choose import open_gpu_cascade
from engine.fastpath.convert.rewrite import convert
from engine.machine.placing import Placing
from engine.space.directive import Backend
from engine.workload.load import load_workload
from tests.data.programs import HERE, WORKLOADS

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("name", WORKLOADS)
def test_both_stages_on_both_backends(name, build_cache):
    workload, sources = load_workload(str(HERE / name)), {}
    for backend in (Backend.LSA, Backend.GIN):
        conversion = convert(workload.seed, backend)
        sources |= {f"{backend} set-up": conversion.set_up, f"{backend}": conversion.source}
    placing, settings = Placing("shared-gpu", None, 2), MeasureSettings(rounds=6)
    with closing(open_gpu_cascade(workload, placing, settings, lambda: build_cache)) as cascade:
        for source in (workload.seed, *sources.values()):
            cascade.prepare(source)
        cascade.adopt_seed()
        outcomes = {key: cascade.evaluate(source, trusted=True) for key, source in sources.items()}
    print(name, {key: each.score for key, each in outcomes.items()})
    assert {key: (each.failure, each.log) for key, each in outcomes.items() if each.failure} == {}
