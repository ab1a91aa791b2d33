import warnings

import nashpy
import numpy as np
import pytest
from pytest import approx

from coopsim.analysis import nash_matrix, rule_matrix
from coopsim.analysis.dyadic.matrices import as_matrix

EXTENDED = as_matrix(np.zeros((21, 21)), range(21), range(21))


def test_the_closed_form_is_nashpys_equilibrium_over_the_extended_grid():
    for (S, T), share in nash_matrix(EXTENDED).stack().items():
        payoffs = np.array([[10, S], [T, 5]])
        game, ours = nashpy.Game(payoffs, payoffs.T), np.array([share, 1 - share])
        best = (payoffs @ ours).max()
        assert ours @ payoffs @ ours == approx(best), (S, T)
        if S != 5 and T != 10:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                symmetric = [a[0] for a, b in game.support_enumeration() if np.allclose(a, b)]
            assert min(abs(share - each) for each in symmetric) < 1e-9, (S, T)
        # Of several equilibria, it is the one that the dynamics reach from one half.
        reached = game.replicator_dynamics(np.array([0.5, 0.5]), np.array([0, 200]))[-1][0]
        assert share == approx(reached, abs=0.01), (S, T)


def test_ties_and_the_mean():
    nash = nash_matrix()
    assert nash.mean(axis=None) == approx(0.5)
    assert nash.at[5, 10] == 0.5
    assert set(nash.loc[5, :9]) == set(nash.loc[6:, 10]) == {1}
    assert set(nash.loc[5, 11:]) == set(nash.loc[:4, 10]) == {0}
    assert {nash.at[S, S + 5] for S in range(5)} == {0.5}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("optimist", lambda S, T: (np.sign(10 - T) + 1) / 2),
        ("pessimist", lambda S, T: (np.sign(S - 5) + 1) / 2),
        ("envious", lambda S, T: S >= T),
        ("trustful", lambda S, T: 1),
        ("undefined", lambda S, T: 0.5),
    ],
)
def test_phenotypes_follow_section_3_7(rule, expected):
    for (S, T), share in rule_matrix(rule, EXTENDED).stack().items():
        assert share == expected(S, T)
