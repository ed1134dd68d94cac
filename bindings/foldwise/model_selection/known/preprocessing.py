"""scikit-learn's imputer and scalers."""

import math
from numbers import Real

from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler

from foldwise.model_selection.known.entry import Known, Params
from foldwise.model_selection.task import Task
from foldwise_engine.prepare.imputing import Impute
from foldwise_engine.prepare.scaling import ScaleMagnitude, ScaleRange, ScaleRobustly, Standardise
from foldwise_engine.results import Unsupported


def _imputer(settings: Params, task: Task) -> Impute:
    missing, fill = settings["missing_values"], settings["fill_value"] or 0.0
    is_plain = isinstance(missing, Real) and math.isnan(missing) and not settings["add_indicator"]
    if not is_plain or callable(settings["strategy"]) or not isinstance(fill, Real):
        raise Unsupported
    return Impute(settings["strategy"], float(fill), settings["keep_empty_features"])


def _standard_scaler(settings: Params, task: Task) -> Standardise:
    return Standardise(settings["with_mean"], settings["with_std"])


def _range_scaler(settings: Params, task: Task) -> ScaleRange:
    low, high = settings["feature_range"]
    if settings["clip"] or low >= high:
        raise Unsupported
    return ScaleRange(low, high)


def _magnitude_scaler(settings: Params, task: Task) -> ScaleMagnitude:
    if settings["clip"]:
        raise Unsupported
    return ScaleMagnitude()


def _robust_scaler(settings: Params, task: Task) -> ScaleRobustly:
    low, high = settings["quantile_range"]
    if settings["unit_variance"] or not 0 <= low <= high <= 100:
        raise Unsupported
    quantiles = low / 100, high / 100
    return ScaleRobustly(settings["with_centering"], settings["with_scaling"], quantiles)


STEPS = {
    SimpleImputer: Known(_imputer),
    StandardScaler: Known(_standard_scaler),
    MinMaxScaler: Known(_range_scaler),
    MaxAbsScaler: Known(_magnitude_scaler),
    RobustScaler: Known(_robust_scaler),
}
