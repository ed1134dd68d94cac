"""A hold-out search over gamma and C, written wholly in Numba."""

import numba
import numpy as np

from foldwise.arrays import gram_matrix, solve_path


@numba.njit
def accuracies(X, is_event, n_train, gammas, costs):
    table = np.empty((len(gammas), len(costs)))
    for g, gamma in enumerate(gammas):
        gram = gram_matrix(X, X[:n_train], "rbf", gamma)
        path = solve_path(gram[:n_train], is_event[:n_train], costs)
        for c in range(len(costs)):
            scores = (gram[n_train:] * path.multipliers[c]).sum(axis=1) + path.intercepts[c]
            table[g, c] = np.mean((scores >= 0) == is_event[n_train:])
    return table


X = np.random.default_rng(0).normal(size=(300, 2))
is_event = np.hypot(X[:, 0], X[:, 1]) > 1.2
table = accuracies(X, is_event, 200, np.array([0.01, 0.1, 1.0]), np.array([0.1, 1.0, 10.0]))
print(table)
print(f"Best accuracy, which is optimistic: {table.max():.3f}")
