"""`sweep`: evaluate every combination of some settings, and analyse their effects."""

import contextlib
import csv
import hashlib
import io
import itertools
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from lbpface.config.load import ConfigLike, Overrides, as_yaml, name_of, read_config
from lbpface.config.parse import key_of
from lbpface.config.schema import Config
from lbpface.errors import UsageError, import_extra, unknown
from lbpface.evaluation import protocols
from lbpface.evaluation.factorial import Factorial, Outcome
from lbpface.files import PathLike, make_folder, write_bytes
from lbpface.parallel.runner import Runner, RunOptions
from lbpface.pipeline.pipeline import Pipeline
from lbpface.pipeline.settings import UnknownNameError, check
from lbpface.projection.head import fits_on_gallery
from lbpface.sources.listing import Labeller, Sources
from lbpface.text import csv_cell

if TYPE_CHECKING:
    from lbpface.evaluation.statistics import Study

MAX_RUNS = 10_000
_FANG = {"P": (4, 8, 16), "R": (1, 2, 3), "resolution": ("35x40", "70x80", "140x160")}
DESIGNS: dict[str, Mapping[str, Sequence[object]]] = {
    "riu": {**_FANG, "grid": ("3x4", "7x8", "14x16", "21x24")},
    "ulbp": {**_FANG, "grid": ("3x4", "7x8", "14x16")},
}
"""The factors of Fang et al. (2011), by the preset that they vary."""


def _factors(
    design: str | None, vary: Mapping[str, Sequence[object]] | None
) -> dict[str, list[str]]:
    if design is not None and design not in DESIGNS:
        raise UsageError(unknown("design", design, DESIGNS))
    given = {**DESIGNS.get(design or "", {}), **{key_of(k): v for k, v in (vary or {}).items()}}
    factors = {key: list(dict.fromkeys(map(str, levels))) for key, levels in given.items()}
    runs = math.prod(map(len, factors.values()))
    if not 1 < runs <= MAX_RUNS:
        raise UsageError(
            f"a sweep has 2 to {MAX_RUNS:,} runs, not {runs:,}; give --vary KEY=A,B or --design"
        )
    return factors


def _key(pipeline: Pipeline, data: str) -> str:
    """What a finished run is recognised by: its settings, its model, the images and the trials."""
    digest = hashlib.sha256(json.dumps([pipeline.config.as_dict(), data]).encode())
    for array in pipeline.arrays.values() if pipeline.config.model else ():
        digest.update(array.tobytes())
    return digest.hexdigest()[:32]


def _run_all(factorial: Factorial, trials: object, journal: Path, runner: Runner) -> list[Outcome]:
    protocol, done = factorial.protocol, {}
    images = [
        (digest.hex(), item.label)
        for digest, item in zip(factorial.digests, protocol.items, strict=True)
    ]
    listed = (
        [part.tolist() for part in protocol.pairs[:4]]
        if protocol.pairs
        else len(protocol.splits[0].gallery)
    )
    data = hashlib.sha256(json.dumps([images, listed, trials]).encode()).hexdigest()
    keys = [_key(pipeline, data) for pipeline in factorial.pipelines]
    with journal.open("a+b", buffering=0) as file:
        file.seek(0)
        for line in file.read().splitlines():
            # An interruption may have cut a line short.
            with contextlib.suppress(ValueError, TypeError):
                done.update(json.loads(line))
        groups = list(factorial.groups([run for run, key in enumerate(keys) if key not in done]))
        for group, outcomes in zip(groups, runner.map(factorial, groups, "Sweeping"), strict=True):
            new = {keys[run]: outcome for run, outcome in zip(group, outcomes or (), strict=True)}
            file.write(f"\n{json.dumps(new)}".encode())
            done |= new
    return [done[key] for key in keys]


def _write_csv(path: Path, rows: list[dict[str, Any]]) -> None:
    if not rows:
        path.unlink(missing_ok=True)
        return
    writer = csv.writer(text := io.StringIO())
    writer.writerows([rows[0], *(map(csv_cell, row.values()) for row in rows)])
    write_bytes(path, text.getvalue().encode())


def sweep(
    source: Sources,
    output: PathLike,
    *,
    vary: Mapping[str, Sequence[object]] | None = None,
    design: str | None = None,
    responses: Sequence[str] = (),
    config: ConfigLike = None,
    overrides: Overrides = None,
    cropped: bool = False,
    label: str | None = None,
    label_pattern: str | None = None,
    probes: Sources | None = None,
    pairs: PathLike | None = None,
    per_person: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    **run: Unpack[RunOptions],
) -> "Study":
    """Write the study to the folder `output`, taking up any runs that are finished there.

    The settings that are not varied come from `config`; by default, the design's preset or `ulbp`.
    """
    factors, runner, base = _factors(design, vary), Runner(**run), config or design or "ulbp"
    measured = ("accuracy" if pairs else "rank1"), "eer", "auc"
    responses = list(dict.fromkeys(responses or measured[:2]))
    for response in set(responses) - set(measured):
        raise UsageError(unknown("response", response, measured))
    fixed = {key: value for key, value in (overrides or {}).items() if key_of(key) not in factors}
    blank = dict.fromkeys([*measured, "failed", "dimensions", "status"])
    runs: list[dict[str, Any]] = []
    pipelines: dict[int, Pipeline] = {}
    for levels in itertools.product(*factors.values()):
        cell = dict(zip(factors, levels, strict=True))
        settings: Config = read_config(base, fixed | cell, cropped)
        runs.append(cell | {key: None for key in blank if key not in cell})
        try:
            check(settings)
        except UnknownNameError:
            raise
        except UsageError as error:
            runs[-1]["status"] = f"impossible: {error}"
        else:
            pipelines[len(runs) - 1] = Pipeline.of(settings)
    statistics = import_extra("lbpface.evaluation.statistics", "study")
    pages = import_extra("lbpface.report.pages", "study")

    labeller = Labeller(label, label_pattern)
    fitting = any(fits_on_gallery(pipeline.config) for pipeline in pipelines.values())
    protocol = protocols.choose(source, labeller, probes, pairs, per_person, trials, seed, fitting)
    folder = Path(output)
    if pipelines:
        make_folder(folder)
        if runner.scheduler:
            protocol.items = [
                item._replace(path=os.path.abspath(item.path)) for item in protocol.items
            ]
        factorial = Factorial.prepare(list(pipelines.values()), protocol, runner)
        outcomes = _run_all(
            factorial,
            [protocol.name, len(protocol.splits), seed],
            folder / "progress.jsonl",
            runner,
        )
        for index, outcome in zip(pipelines, outcomes, strict=True):
            runs[index] |= {key: value for key, value in outcome.items() if key not in factors}
    possible = [index for index in pipelines if runs[index]["status"] == "ok"]
    if not possible:
        raise UsageError(f"{name_of(base)}: every run is {runs[0]['status']}")
    sign = {name: 1 if name == "eer" else -1 for name in responses}
    best = min(possible, key=lambda index: [sign[name] * runs[index][name] for name in responses])
    failed = sorted({each for way in factorial.faces for each in factorial.failures(way)})
    study: Study = statistics.Study(
        protocol.name, list(factors), responses, runs, pipelines[best].config, failed
    )
    for name in ("runs", "anova", "manova", "levels", "pairwise"):
        _write_csv(folder / f"{name}.csv", getattr(study, name))
    write_bytes(folder / "best.yaml", as_yaml(study.best).encode())
    pages.write_study(folder / "report.html", study)
    return study
