"""A repository's tracked files may be anyone's work. What they would have us run, or send code to,
needs the user's word once. That is kept outside the repository, where no commit can write it."""

import codecs
import hashlib
import json
import os
import shlex
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from engine.cluster import ClusterSettings
from engine.config import ModelSettings, config_path, load_config
from engine.errors import InputError
from engine.resources import bundled
from engine.tomlfile import parse_toml
from engine.tracking import is_tracked, place_of
from engine.workload.build import is_installed
from engine.workload.load import MANIFEST, Workload
from engine.workload.spec import Spec

_RUNS = "runs as you"

_Setting = tuple[str, object, str]  # a key, its value and its effect


@dataclass(frozen=True)
class Claim:
    file: Path
    key: str
    value: str
    effect: str

    def __str__(self) -> str:
        return f"{self.key} = {self.value}  ({self.effect})"


class ConsentError(InputError):
    def __init__(self, claims: Sequence[Claim]) -> None:
        manifests = {str(each.file.parent) for each in claims if each.file.name == MANIFEST}
        files = " and ".join(dict.fromkeys(str(each.file) for each in claims))
        super().__init__(
            f"git tracks {files}, so these settings need your consent",
            f"If you trust them, run `{shlex.join(['cuco', 'trust', *manifests])}`.",
            "\n".join(map(str, claims)),
        )
        self.claims = claims


def config_claims(root: Path) -> list[Claim]:
    config = load_config(root)
    settings = _command(config.model) + _hosted(config.model) + _cluster(config.cluster)
    return _claims(config_path(root), settings)


def require_for_config(root: Path, model: ModelSettings, cluster: ClusterSettings) -> None:
    """Of the settings in use, those that the config gave and no flag has replaced."""
    settings = _cluster(cluster) if cluster.launcher != "threads" else []
    if model.models:
        settings += _command(model) if model.provider == "command" else _hosted(model)
    if used := _claims(config_path(root), settings):
        require(each for each in config_claims(root) if each in used)


def _as_clean(data: bytes) -> bytes:
    return data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def workload_claims(workload: Workload) -> list[Claim]:
    """What reaches outside the sandbox. A reference that is a copy of one of ours is trusted."""
    if MANIFEST not in workload.files:
        return []
    path = workload.folder / MANIFEST
    spec = parse_toml(workload.files[MANIFEST], path, Spec, "docs/reference/workloads.md")
    ours = (each.read_bytes() for each in bundled("workloads").glob("*/reference.py"))
    reference = workload.spec.reference
    is_ours = reference and _as_clean(workload.files[reference]) in ours
    shown = [each for each in spec.build.include if is_installed(each)]
    settings: list[_Setting] = [
        ("reference", None if is_ours else spec.reference, _RUNS),
        ("evaluator", spec.evaluator, _RUNS),
        ("python", spec.python, _RUNS),
        ("environment", spec.environment, "is given to the launcher and to NCCL"),
        ("build.library_folders", spec.build.library_folders, "its code runs as you"),
        ("build.include", shown, "is shown to the compiler"),
    ]
    return _claims(path, [each for each in settings if each[0] not in workload.given])


def require(claims: Iterable[Claim]) -> None:
    """An untracked file is the user's own. It is remembered, so committing it asks nothing."""
    fresh = [each for each in claims if not is_granted(each)]
    tracked = [each for each in fresh if is_tracked(each.file)]
    with suppress(OSError):
        grant(each for each in fresh if each not in tracked)
    if tracked:
        raise ConsentError(tracked)


def is_granted(claim: Claim) -> bool:
    return _record(claim).exists()


def grant(claims: Iterable[Claim]) -> None:
    for claim in claims:
        path = _record(claim)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(f"{claim.file}: {claim}\n"))


def revoke(claims: Iterable[Claim]) -> None:
    for claim in claims:
        _record(claim).unlink(missing_ok=True)


def _claims(path: Path, settings: list[_Setting]) -> list[Claim]:
    return [Claim(path, key, json.dumps(value), effect) for key, value, effect in settings if value]


def _command(model: ModelSettings) -> list[_Setting]:
    return [("model.command", model.command, _RUNS)]


def _hosted(model: ModelSettings) -> list[_Setting]:
    return [
        ("model.base_url", model.base_url, "is sent your code and your key"),
        ("model.models", model.models, "is sent your code, at your expense"),
    ]


def _cluster(cluster: ClusterSettings) -> list[_Setting]:
    launcher = None if cluster.launcher == "threads" else cluster.launcher
    return [
        ("cluster.launcher", launcher, "runs programs with the network, as you"),
        ("cluster.hostfile", cluster.hostfile, "its hosts run your code"),
        ("cluster.args", cluster.args, "can make the launcher run anything"),
        ("cluster.forward", cluster.forward, "these variables are shown to candidates"),
        ("cluster.account", cluster.account, "pays for the jobs"),
        ("cluster.sbatch", cluster.sbatch, "can make a job run anything"),
    ]


def _record(claim: Claim) -> Path:
    """All worktrees of a repository share their records."""
    place = place_of(claim.file)
    name = hashlib.sha256(json.dumps((*place, claim.key, claim.value)).encode()).hexdigest()
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
    return state / "cuco/consent" / name
