"""The analysis of a factorial study, as in Fang et al. (2011). It needs the `study` extra."""

import gc
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, special
from statsmodels.multivariate.manova import MANOVA
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.multitest import multipletests

from lbpface.arrays import Array
from lbpface.config.schema import Config
from lbpface.sources.item import Failure

Row = dict[str, Any]
Term = tuple[str, ...]


def _holm(values: list[float]) -> Array:
    # statsmodels collects all garbage on each call, which takes longer than the whole analysis.
    gc.freeze()
    try:
        return np.asarray(multipletests(values, method="holm")[1])
    finally:
        gc.unfreeze()


@dataclass
class Study:
    """Each table is a list of rows. The first of `responses` is the one that is analysed alone."""

    protocol: str
    factors: list[str]
    responses: Sequence[str]
    runs: list[Row]
    best: Config
    failures: list[Failure]

    @property
    def response(self) -> str:
        return self.responses[0]

    @cached_property
    def possible(self) -> list[Row]:
        return [run for run in self.runs if run["status"] == "ok"]

    def _groups(
        self, factor: str, where: Mapping[str, str] | None = None
    ) -> dict[str, list[float]]:
        groups: dict[str, list[float]] = {}
        for run in self.possible:
            if all(run[key] == level for key, level in (where or {}).items()):
                groups.setdefault(run[factor], []).append(run[self.response])
        return groups

    def means(self, factor: str, where: Mapping[str, str] | None = None) -> dict[str, float]:
        return {
            level: float(np.mean(group)) for level, group in self._groups(factor, where).items()
        }

    def _columns(self, term: Term) -> Array:
        """A term's columns in the design, coded so that each factor's effects sum to zero."""
        columns = np.ones((len(self.possible), 1))
        for factor in term:
            levels, which = np.unique([run[factor] for run in self.possible], return_inverse=True)
            contrasts = np.eye(len(levels))[which, 1:] - (which == 0)[:, None]
            columns = (columns[:, :, None] * contrasts[:, None, :]).reshape(len(columns), -1)
        return columns

    def _design(self, terms: Sequence[Term]) -> tuple[Array, list[Term]]:
        """Independent columns, and each one's term. Impossible runs can leave a column spare."""
        parts = [(term, self._columns(term)) for term in [(), *terms]]
        design = np.empty((len(self.possible), 0))
        owners: list[Term] = []
        for term, columns in parts:
            rest = columns - design @ np.linalg.lstsq(design, columns)[0] if owners else columns
            _, triangle, order = linalg.qr(rest, mode="economic", pivoting=True)
            kept = order[: np.count_nonzero(np.abs(np.diag(triangle)) > 1e-8)]
            design, owners = np.hstack([design, columns[:, kept]]), owners + [term] * len(kept)
        return design, owners

    @cached_property
    def _terms(self) -> list[Term]:
        """Main effects; and two-way interactions, unless they would leave no residual."""
        main: list[Term] = [(factor,) for factor in self.factors if len(self.means(factor)) > 1]
        both = main + [a + b for a, b in itertools.combinations(main, 2)]
        return both if len(self._design(both)[1]) < len(self.possible) else main

    def interactions(self) -> list[Term]:
        return list(itertools.combinations(self.factors, 2))

    def _residual(self, terms: Sequence[Term]) -> tuple[float, int]:
        fit = OLS(
            np.array([run[self.response] for run in self.possible]), self._design(terms)[0]
        ).fit()
        return float(fit.ssr), round(fit.df_resid)

    @cached_property
    def anova(self) -> list[Row]:
        """Type II sums of squares, which are the textbook's when no run is missing."""
        error, error_df = self._residual(self._terms)
        rows = []
        for term in self._terms:
            others = [other for other in self._terms if not set(term) <= set(other)]
            (without, more), (with_it, fewer) = (
                self._residual(others),
                self._residual([*others, term]),
            )
            squares, df = max(without - with_it, 0), more - fewer
            ratio = squares / df / (error / error_df) if df and error_df and error > 1e-20 else None
            p = None if ratio is None else float(special.fdtrc(df, error_df, ratio))
            rows.append({"term": ":".join(term), "df": df, "sum_sq": squares, "F": ratio, "p": p})
        return [*rows, {"term": "Residual", "df": error_df, "sum_sq": error, "F": None, "p": None}]

    @cached_property
    def manova(self) -> list[Row]:
        """Pillai's trace over all responses; nothing if they do not vary independently."""
        design, owners = self._design(self._terms)
        values = np.array([[run[name] for name in self.responses] for run in self.possible])
        residuals = values - design @ np.linalg.lstsq(design, values)[0]
        if not 1 < len(self.responses) == np.linalg.matrix_rank(residuals, 1e-9):
            return []
        rows, model = [], MANOVA(values, design)
        for term in dict.fromkeys(owners[1:]):
            contrast = np.eye(len(owners))[[owner == term for owner in owners]]
            try:
                with np.errstate(all="ignore"):
                    tests = model.mv_test([("term", contrast)]).results["term"]["stat"]
            except ValueError:
                continue  # The term has no effect at all.
            figures = map(float, tests.loc["Pillai's trace"])
            names = "pillai", "df", "df_residual", "F", "p"
            rows.append({"term": ":".join(term), **dict(zip(names, figures, strict=True))})
        return rows

    @cached_property
    def pairwise(self) -> list[Row]:
        """Pooled-variance t-tests between the levels of one factor at a time."""
        rows = []
        for factor in self.factors:
            groups, means = self._groups(factor), self.means(factor)
            error, df = self._residual([(factor,)]) if len(groups) > 1 else (0, 0)
            tests: list[Row] = []
            for a, b in itertools.combinations(groups, 2):
                difference, p = means[a] - means[b], None
                if df and error > 1e-20:
                    spread = math.sqrt(error / df * (1 / len(groups[a]) + 1 / len(groups[b])))
                    p = 2 * float(special.stdtr(df, -abs(difference) / spread))
                tests.append(
                    {
                        "factor": factor,
                        "level": a,
                        "other": b,
                        "difference": difference,
                        "p": p,
                        "p_holm": None,
                    }
                )
            if tests and tests[0]["p"] is not None:
                corrected = _holm([test["p"] for test in tests])
                tests = [
                    test | {"p_holm": float(p)} for test, p in zip(tests, corrected, strict=True)
                ]
            rows += tests
        return rows

    @cached_property
    def levels(self) -> list[Row]:
        """Each level's mean, and its corrected test against the factor's best level."""
        tests = {
            (t["factor"], frozenset((t["level"], t["other"]))): t["p_holm"] for t in self.pairwise
        }
        rows = []
        for factor in self.factors:
            means = self.means(factor)
            best = (min if self.response == "eer" else max)(means, key=means.__getitem__)
            rows += [
                {"factor": factor, "level": level, "runs": len(group), "mean": means[level],
                 "p_holm_vs_best": tests.get((factor, frozenset((level, best))))}
                for level, group in self._groups(factor).items()
            ]  # fmt: skip
        return rows
