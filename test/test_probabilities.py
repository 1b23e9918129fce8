"""A frame's log-odds become scores without changing their order."""

import numpy as np
import pytest

from gabor_ica_detector.methods.cascade.probabilities import probabilities


@pytest.mark.parametrize("best", [-4, 1, 2, 9])
def test_scores_keep_their_order_and_a_duplicate_gets_none(best):
    scores = probabilities(np.r_[-np.inf, np.linspace(-12, best, 50)])
    assert scores[0] == 0 and (np.diff(scores) > 0).all() and scores[-1] < 1


def test_a_weak_match_passes_only_beside_a_sure_one():
    assert probabilities(np.array([0.5]))[0] < 0.5 < probabilities(np.array([0.5, 5]))[0]


def test_no_match_is_ruled_out_as_firmly_as_the_model_says():
    assert 0.01 < probabilities(np.array([-6.5, 5]))[0] < 0.02
