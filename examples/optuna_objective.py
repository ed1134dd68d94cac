"""Tune an SVM with Optuna. Each trial solves a whole path of C for little more than one fit."""

import numpy as np
import optuna

from foldwise import arrays

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 30))
labels = (np.hypot(X[:, 0], X[:, 1] + 1) > 1.5).astype(int)
splits = arrays.stratified_folds(labels, n_folds=5, n_repeats=1, seed=0)
COSTS = [0.1, 1.0, 10.0, 100.0]


def objective(trial):
    steps = arrays.Standardise(), arrays.Top(trial.suggest_int("k", 1, 10))
    gamma = trial.suggest_float("gamma", 1e-3, 1, log=True)
    candidates = [arrays.Candidate(steps, arrays.SVM(C=C, gamma=gamma)) for C in COSTS]
    aucs = arrays.evaluate(X, labels, candidates, splits).held_out.judge()(arrays.Metric("auc"))
    trial.set_user_attr("C", COSTS[aucs.argmax()])
    return aucs.max()


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=20)
print(study.best_params | study.best_trial.user_attrs)
print(f"Best AUC, which is optimistic: {study.best_value:.3f}")
