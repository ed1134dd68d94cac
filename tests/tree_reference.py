"""Slow, obvious versions of C4.5 and WEKA's naive Bayes, and tables to try them on."""

import json
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy import special, stats

EPS = 1e-6
WEKA_TABLES = ["breast_cancer", "wine", "ionosphere", "credit_g", "labor"]


def weka_table(public_data, name):
    """A table with its declared levels, its classes as numbers, and WEKA's outputs."""
    folder = public_data.parent / "weka"
    expected = json.loads((folder / f"{name}.json").read_text())
    X = pd.read_csv(folder / f"{name}.csv", dtype=str, keep_default_na=False, na_values=[""])
    y = pd.Index(expected["classes"]).get_indexer(X.pop("outcome"))
    for column, levels in zip(X, expected["levels"], strict=True):
        X[column] = pd.Categorical(X[column], levels) if levels else X[column].map(float)
    return X, y, expected


def mixed_table(seed, n_rows=120, n_classes=2, gaps=0.1):
    """Continuous, tied and nominal features, an unused level, and missing values."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n_rows) % n_classes)
    values = rng.normal(size=(n_rows, 6)) + 0.6 * y[:, None] * [1, -1, 1, 0.5, 1, 0]
    values[:, 2] = values[:, 2].round()
    X = pd.DataFrame(np.where(rng.random(values.shape) < gaps, np.nan, values)).add_prefix("x")
    X["x3"] = pd.cut(X["x3"], [-9, -0.5, 0.5, 9, 99], labels=list("abcd"))
    X["x4"] = pd.cut(X["x4"], [-9, 0.3, 99], labels=["no", "yes"])
    return X, y


def encode(X):
    """A frame's values as numbers, and each column's number of levels, or 0."""
    levels = [len(X[name].cat.categories) if X[name].dtype == "category" else 0 for name in X]
    columns = [
        X[c].cat.codes.replace(-1, np.nan) if n else X[c] for c, n in zip(X, levels, strict=True)
    ]
    return np.column_stack(columns).astype(float), levels


def bayes_probabilities(X, y, test):
    (values, levels), (rows, _) = encode(X), encode(test)
    counts = np.bincount(y)
    chances = np.tile((counts + 1.0) / (len(y) + len(counts)), (len(rows), 1))
    for column, x, n_levels in zip(values.T, rows.T, levels, strict=True):
        gaps = np.diff(np.unique(column[~np.isnan(column)]))
        h, is_known = np.cumsum(gaps)[-1] / len(gaps) if len(gaps) else 0.01, ~np.isnan(x)
        for label in range(len(counts)):
            own = column[(y == label) & ~np.isnan(column)]
            if n_levels:
                likelihood = ((own == x[is_known, None]).sum(axis=1) + 1) / (len(own) + n_levels)
            else:
                own = np.rint(own / h) * h if len(own) else np.zeros(1)
                gap, s = np.rint(x[is_known] / h) * h - own.mean(), max(own.std(), h / 6)
                likelihood = special.ndtr((gap + h / 2) / s) - special.ndtr((gap - h / 2) / s)
            chances[is_known, label] *= np.maximum(likelihood, 1e-75)
        chances /= chances.sum(axis=1, keepdims=True)
    return chances


def _bits(weights):
    """Total weight times entropy."""
    return (
        special.xlogy(sum(weights), sum(weights)) - special.xlogy(weights, weights).sum()
    ) / np.log(2)


@dataclass
class Node:
    counts: np.ndarray
    feature: int = -1
    threshold: float | None = None
    children: list = field(default_factory=list)

    def size(self):
        return 1 + sum(child.size() for child in self.children)

    def errors(self):
        return sum(c.errors() for c in self.children) if self.children else self.own_errors()

    def own_errors(self):
        return self.counts.sum() - self.counts.max()

    def predict(self, row, parent=None):
        total = self.counts.sum()
        if not self.children:
            return self.counts / total if total else parent.counts / parent.counts.sum()
        x = row[self.feature]
        if np.isnan(x):
            return sum(c.counts.sum() / total * c.predict(row, self) for c in self.children)
        return self.children[int(x if self.threshold is None else x > self.threshold)].predict(
            row, self
        )


class ReferenceC45:
    """A node's rows are a weight for every training row."""

    def __init__(self, X, y, prune=True, subtree_raising=True):
        (self.values, self.levels), self.raises = encode(X), subtree_raising
        self.is_class = np.eye(y.max() + 1)[y]
        self.root = self.grow(np.ones(len(y)))
        if prune:
            self.prune(self.root, np.ones(len(y)))

    def branches(self, feature, threshold):
        x = self.values[:, feature]
        if threshold is None:
            return [x == level for level in range(self.levels[feature])]
        return [x <= threshold, x > threshold]

    def deal(self, node, w):
        parts = [w * branch for branch in self.branches(node.feature, node.threshold)]
        known, missing = sum(map(np.sum, parts)), w * np.isnan(self.values[:, node.feature])
        return [
            part + missing * (part.sum() / known if known else 1 / len(parts)) for part in parts
        ]

    def rate(self, feature, threshold, w):
        """The gain, and each branch's weight."""
        table = np.array([(w * b) @ self.is_class for b in self.branches(feature, threshold)])
        return (_bits(table.sum(axis=0)) - sum(map(_bits, table))) / w.sum(), table.sum(axis=1)

    def best_split(self, feature, w):
        x = self.values[:, feature]
        if self.levels[feature]:
            gain, sizes = self.rate(feature, None, w)
            return (gain, sizes, None) if (sizes > 2 - EPS).sum() >= 2 else None
        minimum = np.clip(0.1 * w[~np.isnan(x)].sum() / self.is_class.shape[1], 2, 25)
        seen, best, n_cuts = np.unique(x[(w > 0) & ~np.isnan(x)]), (0.0, None, None), 0
        for middle in (seen[:-1] + seen[1:])[np.diff(seen) > 1e-5] / 2:
            gain, sizes = self.rate(feature, middle, w)
            if sizes.min() > minimum - EPS:
                n_cuts += 1
                if gain > best[0] + EPS:
                    best = gain, sizes, x[x <= middle].max()
        gain = best[0] - np.log2(max(n_cuts, 1)) / w.sum()
        return (gain, *best[1:]) if gain > EPS else None

    def grow(self, w):
        node = Node(w @ self.is_class)
        if w.sum() < 4 - EPS or node.own_errors() < EPS:
            return node
        usable = {f: found for f in range(len(self.levels)) if (found := self.best_split(f, w))}
        gains, best = [found[0] for f, found in usable.items() if self.levels[f] < 0.3 * len(w)], 0
        for feature, (gain, sizes, threshold) in usable.items():
            ratio = gain * w.sum() / _bits(np.append(sizes, max(w.sum() - sizes.sum(), 0)))
            if gains and gain >= np.mean(gains) - 1e-3 and ratio > best + EPS:
                best, node.feature, node.threshold = ratio, feature, threshold
        if best:
            node.children = [self.grow(part) for part in self.deal(node, w)]
        return node if node.errors() < node.own_errors() - 1e-3 else Node(node.counts)

    @staticmethod
    def limit(n, e, z=stats.norm.ppf(0.75)):  # noqa: B008
        if n < EPS or e < 1:
            base = n * (1 - 0.25 ** (1 / n)) if n >= EPS else 0.0
            return base and base + e * (ReferenceC45.limit(n, 1) - base)
        if e + 0.5 >= n:
            return max(n, e)
        f = (e + 0.5) / n
        root = np.sqrt(f * (1 - f) / n + z**2 / (4 * n**2))
        return n * (f + z**2 / (2 * n) + z * root) / (1 + z**2 / n)

    def estimate(self, node, w):
        if node and node.children:
            return sum(map(self.estimate, node.children, self.deal(node, w)))
        return self.limit(w.sum(), w.sum() - (w @ self.is_class).max())

    def prune(self, node, w):
        node.counts = w @ self.is_class
        if not node.children:
            return
        for child, part in zip(node.children, self.deal(node, w), strict=True):
            self.prune(child, part)
        heaviest = max(reversed(node.children), key=lambda child: child.counts.sum().round(6))
        as_tree, as_leaf = self.estimate(node, w), self.estimate(None, w)
        as_raised = self.estimate(heaviest, w) if self.raises else np.inf
        if as_leaf <= min(as_tree, as_raised) + 0.1:
            node.children = []
        elif as_raised <= as_tree + 0.1:
            vars(node).update(vars(heaviest))
            self.prune(node, w)
