"""What an evaluation gives. docs/evaluation.md defines each figure."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from lbpface.arrays import Array
from lbpface.config.schema import Config
from lbpface.metrics.rates import Rate
from lbpface.metrics.verification import OperatingPoint, Scores
from lbpface.sources.item import Failure

FMRS = (0.1, 0.01, 0.001, 0.0001)
FPIRS = (0.1, 0.01, 0.001)
RANKS = (1, 5, 10)


class Mistake(NamedTuple):
    """Two images, by their place in the protocol's list, that were misjudged."""

    kind: str
    probe: int
    other: int
    distance: float


class ScoreTable(NamedTuple):
    """Distances, with the probe and the person that each is between, to be broadcast together."""

    distances: Array
    probes: Array
    people: Array


@dataclass
class Result:
    """One method's figures."""

    name: str
    config: Config
    hits: Array
    """Trials x probes, or 1 x pairs: which were judged rightly."""
    scores: Scores
    table: ScoreTable
    rates: dict[str, Rate]
    failures: list[Failure]
    duplicates: list[tuple[str, str]]
    """Identical images that fell on both sides."""
    mistakes: list[Mistake]
    cmc: list[float] | None = None
    open_set: Scores | None = None
    spread: float | None = None
    """The standard deviation of rank-1 over the trials, or of accuracy over the folds."""
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.rates |= {"eer": self.scores.eer(), "auc": self.scores.auc()}
        self.points: dict[str, OperatingPoint] = {f"fnmr@{x:g}": self.scores.at(x) for x in FMRS}
        if self.open_set:
            self.points |= {f"fnir@{x:g}": self.open_set.at(x) for x in FPIRS}

    def figure(self, name: str) -> float | None:
        """A figure by the name that `--require` knows it by; None if it was not measured."""
        measure, _, target = name.partition("@")
        if target:
            scores = self.scores if measure == "fnmr" else self.open_set
            misses = scores and scores.at(float(target)).misses
            return misses.value if misses else None
        if name.startswith("rank"):
            return self.cmc[min(int(name[4:]), len(self.cmc)) - 1] if self.cmc else None
        counts = {
            "failed": len(self.failures),
            "probes": self.hits.shape[1],
            "duplicates": len(self.duplicates),
        }
        return self.rates[name].value if name in self.rates else counts.get(name)

    @property
    def rank1(self) -> float | None:
        return self.figure("rank1")

    @property
    def accuracy(self) -> float | None:
        return self.figure("accuracy")

    @property
    def eer(self) -> float:
        return self.rates["eer"].value

    @property
    def auc(self) -> float:
        return self.rates["auc"].value

    def as_dict(self) -> dict[str, Any]:
        fmr, fnmr = self.scores.curve()
        return {
            "method": self.name,
            **{
                name: self.figure(name)
                for name in ("rank1", "accuracy", "eer", "auc", "probes", "failed")
            },
            "trials": len(self.hits),
            "sd": self.spread,
            "genuine": len(self.scores.genuine),
            "impostor": len(self.scores.impostor),
            "strangers": len(self.open_set.impostor) if self.open_set else None,
            "rates": {name: asdict(rate) for name, rate in self.rates.items()},
            "operating_points": {name: asdict(point) for name, point in self.points.items()},
            "cmc": self.cmc,
            "det": {"fmr": fmr, "fnmr": fnmr},
            "duplicates": self.duplicates,
            "failures": [failure._asdict() for failure in self.failures],
            "config": self.config.as_dict(),
        }


class Comparison(NamedTuple):
    first: str
    second: str
    p_first_beats_second: float
    p_tie: float


@dataclass
class Evaluation:
    protocol: str
    results: list[Result]
    comparisons: list[Comparison]
    unmet: list[str]
    """Each requirement that was not met, with the figure found."""

    def as_dict(self) -> dict[str, Any]:
        """The first method's figures; with several, all of them under `methods` too."""
        methods = [result.as_dict() for result in self.results]
        several = {"methods": methods, "comparisons": [c._asdict() for c in self.comparisons]}
        return {**methods[0], "protocol": self.protocol, "unmet": self.unmet} | (
            several if self.comparisons else {}
        )
