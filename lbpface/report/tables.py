"""An evaluation's figures as rows, for the terminal, CSV and the page alike."""

from typing import Any

from lbpface.evaluation.results import Evaluation


def figures(evaluation: Evaluation) -> list[dict[str, Any]]:
    """A rate that the sample is too small to support has no value."""
    rows = []
    for result in evaluation.results:
        for name, rate in (result.rates | {n: p.misses for n, p in result.points.items()}).items():
            row = dict.fromkeys(("value", "low", "high", "count", "total"))
            rows.append({"method": result.name, "figure": name} | (vars(rate) if rate else row))
            if name in ("eer", "auc"):
                rows[-1]["count"] = None
    return rows
