import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyeer.eer_stats import calculate_roc, get_eer_values
from sklearn import metrics
from statsmodels.stats.proportion import proportion_confint

from lbpface.metrics import identification, rates
from lbpface.metrics.verification import Scores, best_threshold

tied = st.lists(st.integers(0, 25), min_size=30, max_size=90).map(np.float32)


@given(tied, tied)
def test_verification_agrees_with_scikit_learn_with_ties(genuine, impostor):
    scores = Scores(genuine, impostor := impostor + 4)
    truth, alike = np.r_[np.ones_like(genuine), np.zeros_like(impostor)], -np.r_[genuine, impostor]
    fmr, hits, thresholds = metrics.roc_curve(truth, alike, drop_intermediate=False)
    assert scores.auc().value == pytest.approx(metrics.roc_auc_score(truth, alike))
    assert np.array(scores.rates(-thresholds)) == pytest.approx(np.array([fmr, 1 - hits]))
    assert scores.at(0.1).misses.value == pytest.approx(1 - hits[fmr <= 0.1 + 1e-12].max())
    gaps = np.abs(fmr - 1 + hits)[1:]
    assert np.isclose(
        ((fmr + 1 - hits) / 2)[1:][np.isclose(gaps, gaps.min())], scores.eer().value
    ).any()
    best = best_threshold(-alike, truth > 0)
    assert np.mean((-alike <= best) == truth) == max(
        np.mean((alike >= t) == truth) for t in thresholds
    )


@pytest.mark.parametrize("decimals", [1, 2, 6])
def test_eer_agrees_with_pyeer(decimals):
    rng = np.random.default_rng(decimals)
    genuine, impostor = (
        rng.normal(0, 1, 500).round(decimals),
        rng.normal(2, 1, 5000).round(decimals),
    )
    _, fmr, fnmr = calculate_roc(-genuine, -impostor)
    _, low, high, eer = get_eer_values(fmr, fnmr)
    assert Scores(genuine, impostor).eer().value == pytest.approx(eer, abs=high - low + 1e-3)


def test_cmc_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    distances, truth = rng.random((200, 9)), np.arange(200) % 9
    expected = [metrics.top_k_accuracy_score(truth, -distances, k=k) for k in range(1, 9)]
    assert identification.cmc(identification.ranks(distances, truth), 9) == pytest.approx(
        [*expected, 1]
    )


def test_ties_and_failures_count_against():
    distances = np.float32([[1, 1, 2], [1, 2, 3], [rates.FAILED] * 3])
    assert identification.cmc(identification.ranks(distances, np.zeros(3, int)), 3) == [
        1 / 3,
        2 / 3,
        2 / 3,
    ]


def test_open_set_misses_a_probe_that_is_wrongly_named_or_too_far():
    distances = np.float32([[1, 9], [2, 1], [7, 9]] + [[5, 6]] * 30)
    point = identification.open_set_scores(distances, np.r_[0, 0, 0, [-1] * 30]).at(0.1)
    assert (point.misses.count, point.misses.total, point.threshold < 5) == (2, 3, True)


def test_no_rate_is_claimed_beyond_the_sample():
    assert Scores(np.zeros(9), np.ones(299)).at(0.01).misses is None
    assert Scores(np.zeros(9), np.ones(300)).at(0.01).misses.value == 0


@pytest.mark.parametrize("count", [0, 7, 50])
def test_intervals_are_wilsons(count):
    rate = rates.wilson(count, 50)
    assert (rate.low, rate.high) == pytest.approx(
        proportion_confint(count, 50, method="wilson"), abs=1e-6
    )
