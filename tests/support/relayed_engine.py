"""The real engine, cascade, launcher and relays. Only the cards and the workers are stand-ins."""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from engine.evaluate import choose
from engine.evaluate.cascade import Cascade
from engine.ranks import relays
from engine.ranks.hosts import Hosts
from engine.session import daemon
from tests.support.stand_in_builder import StandInBuilder
from tests.support.stand_in_relay import NCCL


class _Builder(StandInBuilder):
    def __str__(self):
        return "no tools"

    def candidate(self, workload, source):
        """A comment such as `// does: hang` says how it behaves."""
        return super().candidate(workload, source.partition("// does: ")[2].split()[0])


def open_relayed(workload, placing, settings, cache, seed):
    relays.RELAY = "tests.support.stand_in_relay"
    with ExitStack() as stack:
        hosts = stack.enter_context(closing(Hosts(placing, NCCL, cache())))
        builder = _Builder(Path(tempfile.mkdtemp(dir=cache())))
        cascade = Cascade(workload, hosts.target, builder, settings, hosts=hosts)
        stack.pop_all()
    return cascade


if __name__ == "__main__":
    from tests.support import relayed_engine  # under the name by which a slot's process finds it

    choose.open_cascade = relayed_engine.open_relayed
    daemon.main()
