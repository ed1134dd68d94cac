"""What makes a dose-response formula a scikit-learn classifier of DVHs."""

import warnings
from collections.abc import Collection, Iterable
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, column_or_1d

from foldwise.dose.bins import Bins, Floats
from foldwise.dose.histogram import DVH, require_choice, require_positive
from foldwise.dose.likelihood import Likelihood
from foldwise.errors import InputError
from foldwise.tables.wording import listing

N_SCANNED = 60
SEPARATED = 1e-3  # A negative log-likelihood below which every patient is predicted.


class DoseResponse(ClassifierMixin, BaseEstimator):
    """A model of one structure's response. `X` is a sequence of DVHs, one for each patient.

    Attributes
    ----------
    parameters_ : dict
        The fitted and the fixed parameters, by name.
    log_likelihood_ : float
    classes_ : ndarray of shape (2,)
        The second is the event: a complication for NTCP, and tumour control for TCP.
    """

    # Where a fit may look. The first parameter moves the curve along the dose axis.
    _ranges: ClassVar[dict[str, tuple[float, float]]]
    fixed: Collection[str]

    def _log_odds(self, bins: Bins, sizes: Floats, parameters: dict[str, float]) -> Floats:
        """Return each patient's finite log odds of the event; `sizes` are in cc, or NaN."""
        raise NotImplementedError

    def _check(self, quantity: str, sizes: Floats) -> None:
        """Refuse parameters or DVHs for which the formula has no meaning."""
        for name in self._ranges:
            require_positive(name, getattr(self, name))

    def probability(self, X: DVH | Iterable[DVH]) -> Any:
        """Return the event's probability, under the given parameters until the model is fitted.

        Parameters
        ----------
        X : DVH or sequence of DVH

        Returns
        -------
        float, or ndarray of shape (n_patients,)
        """
        if isinstance(X, DVH):
            return float(self.probability([X])[0])
        return np.exp(-np.logaddexp(0, -self._scores(X)))

    def fit(self, X: Iterable[DVH], y: ArrayLike) -> Self:
        """Maximise the Bernoulli likelihood over the parameters that are not `fixed`.

        Parameters
        ----------
        X : sequence of DVH
        y : array-like of shape (n_patients,)
            Two classes, of which the greater is the event.

        Returns
        -------
        self
        """
        bins, sizes, quantity = self._stack(X)
        classes, events = np.unique(column_or_1d(y), return_inverse=True)
        if events.size != sizes.size:
            raise InputError(f"There are {sizes.size} DVHs but {events.size} outcomes.")
        if classes.size != 2 or (classes != classes).any():
            raise InputError(f"The outcome needs two classes, but has {listing(list(classes))}.")
        given, free = self._given(), self._free()
        losses = partial(self._losses, bins, sizes, 2.0 * events - 1, given, free)
        box = np.log([self._ranges[name] for name in free]).reshape(-1, 2)
        likelihood = Likelihood(losses, box, np.ones(events.size))

        start = np.log([given[name] for name in free]).clip(*box.T)
        starts = [start]
        if free:  # A curve that starts far from the cohort's doses can flatten instead of moving.
            low, high = box[0]
            scan = (np.append(value, start[1:]) for value in np.linspace(low, high, N_SCANNED))
            starts.append(min(scan, key=likelihood.loss))
        best = min(map(likelihood.maximise, starts), key=lambda estimate: estimate.loss)

        self.classes_, self.log_likelihood_ = classes, -best.loss
        self.parameters_ = given | dict(zip(free, np.exp(best.logs).tolist(), strict=True))
        self._quantity, self._fitted, self._likelihood, self._best = (
            quantity, free, likelihood, best,
        )  # fmt: skip
        self._warn_of_doubt()
        return self

    def decision_function(self, X: Iterable[DVH]) -> Floats:
        """Return the event's log odds, which keep their order where probabilities round to 1."""
        check_is_fitted(self)
        return self._scores(X)

    def predict_proba(self, X: Iterable[DVH]) -> Floats:
        """Return the probabilities of `classes_`, of shape (n_patients, 2)."""
        return np.exp(-np.logaddexp(0, np.outer(self.decision_function(X), [1, -1])))

    def predict(self, X: Iterable[DVH]) -> NDArray:
        """Return each patient's more probable class."""
        is_event = self.decision_function(X) > 0
        return self.classes_[is_event.astype(np.intp)]

    def intervals(
        self,
        method: str = "profile",
        *,
        level: float = 0.95,
        n_resamples: int = 1000,
        random_state: int | None = 0,
    ) -> dict[str, tuple[float, float]]:
        """Return confidence intervals for the fitted parameters.

        Parameters
        ----------
        method : {"profile", "bootstrap"}
            The profile likelihood, or percentiles over refits to resampled patients.
        level : float
        n_resamples, random_state : int
            For the bootstrap.

        Returns
        -------
        dict
            Each parameter's lower and upper limit. A limit is infinite where the data allow
            the parameter to run to the end of its range.
        """
        check_is_fitted(self)
        require_choice("method", method, ("profile", "bootstrap"))
        require_positive("n_resamples", n_resamples)
        if not 0 < level < 1:
            raise InputError(f"level must lie between 0 and 1, not {level!r}.")
        if method == "profile":
            limits = self._likelihood.profile(self._best, level)
        else:
            rng = np.random.default_rng(random_state)
            limits = self._likelihood.bootstrap(self._best, level, n_resamples, rng)
        return dict(zip(self._fitted, map(tuple, limits.tolist()), strict=True))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.one_d_array, tags.input_tags.two_d_array = True, False
        return tags

    def _given(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self._ranges}

    def _free(self) -> list[str]:
        fixed = [self.fixed] if isinstance(self.fixed, str) else self.fixed
        for name in fixed:
            require_choice("A name in fixed", name, [*self._ranges, "all"])
        return [name for name in self._ranges if name not in fixed and "all" not in fixed]

    def _stack(self, X: Iterable[DVH]) -> tuple[Bins, Floats, str]:
        dvhs = [] if isinstance(X, DVH) else list(X)
        if not dvhs or not all(isinstance(dvh, DVH) for dvh in dvhs):
            raise InputError(f"{type(self).__name__} needs a sequence with a DVH for each patient.")
        quantity, *others = sorted({dvh.quantity for dvh in dvhs})
        if others:
            raise InputError(f"The DVHs mix {quantity} and {others[0]}. Convert them all alike.")
        sizes = np.array([dvh.volume_cc for dvh in dvhs], dtype=np.float64)
        self._check(quantity, sizes)
        bins = Bins(
            np.concatenate([dvh.doses for dvh in dvhs]),
            np.concatenate([dvh.volumes for dvh in dvhs]),
            np.cumsum([0] + [dvh.doses.size for dvh in dvhs[:-1]]),
        )
        return bins, sizes, quantity

    def _scores(self, X: Iterable[DVH]) -> Floats:
        bins, sizes, quantity = self._stack(X)
        if not hasattr(self, "parameters_"):
            return self._log_odds(bins, sizes, self._given())
        if quantity != self._quantity:
            raise InputError(f"The model was fitted to {self._quantity}, not {quantity}.")
        return self._log_odds(bins, sizes, self.parameters_)

    def _losses(
        self,
        bins: Bins,
        sizes: Floats,
        signs: Floats,
        given: dict[str, float],
        free: list[str],
        values: Floats,
    ) -> Floats:
        parameters = given | dict(zip(free, values, strict=True))
        return np.logaddexp(0, -signs * self._log_odds(bins, sizes, parameters))

    def _warn_of_doubt(self) -> None:
        edges = self._likelihood.at_edge(self._best.logs)
        if loose := [name for name, edge in zip(self._fitted, edges, strict=True) if edge]:
            doubt = (
                f"ran to the end of the range of {listing(loose)}. Fix what the data do not "
                f"determine, and check that class '{self.classes_[1]}' is likelier at higher dose"
            )
        elif self._fitted and self._best.loss < SEPARATED:
            doubt = "separates the classes perfectly, so any steeper curve would fit as well"
        elif not self._best.converged:
            doubt = "did not converge. Try other starting values, or fix a parameter"
        else:
            return
        warnings.warn(f"{type(self).__name__} {doubt}.", ConvergenceWarning, stacklevel=3)
