"""Shares out hosts' slots, a GPU each, between evaluations that run at once."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from engine.errors import InputError
from engine.launch.ranks import RANK_IN_SHELL
from engine.machine.placing import Placing


class Seat(NamedTuple):
    host: str
    gpu: int


def take_seats(slots: Mapping[str, int], placing: Placing, owner: str, remedy: str) -> list[Seat]:
    """One for each rank of `placing.slot`, which no other slot gets. On a shared GPU they are all
    the same one."""
    seats = [Seat(host, gpu) for host, count in slots.items() for gpu in range(count)]
    ranks, parallel = placing.ranks, placing.cluster.parallel
    is_short = len(slots) == parallel == 1 and len(seats) < ranks
    shares = placing.target == "shared-gpu" or (placing.target == "auto" and is_short)
    each = 1 if shares else ranks
    if len(seats) < each * parallel:
        need = f"{parallel} evaluations of {ranks} ranks" if parallel > 1 else f"{ranks} ranks"
        raise InputError(
            f"{need} need {each * parallel} slots, but {owner} has {len(seats)}", remedy
        )
    return seats[placing.slot * each :][:each] * (ranks // each)


def by_host(seats: list[Seat]) -> dict[str, int]:
    return Counter(seat.host for seat in seats)


def hide_other_gpus(seats: list[Seat]) -> str:
    """A line of shell, after which a rank's local rank is the index of its seat's GPU."""
    cases = []
    for rank, seat in enumerate(seats):
        fields = sorted({each.gpu + 1 for each in seats if each.host == seat.host})
        cases.append(f"{rank}) own={','.join(map(str, fields))};;")
    every = ",".join(map(str, range(max(seat.gpu for seat in seats) + 1)))
    # The last comma is for cut, which passes a line without one whole.
    chosen = f'$(echo "${{CUDA_VISIBLE_DEVICES:-{every}}}," | cut -d, -f$own)'
    return f'case {RANK_IN_SHELL} in {" ".join(cases)} esac; export CUDA_VISIBLE_DEVICES="{chosen}"'
