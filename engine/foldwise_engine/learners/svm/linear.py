"""A linear kernel on dense features, where a sum of kernel rows is one normal vector's products."""

from foldwise_engine.cancel import is_raised
from foldwise_engine.jit import Floats, Ints, inlined, kernel, subroutine
from foldwise_engine.learners.svm.gram import DENSE, Kernel, Points
from foldwise_engine.learners.svm.rules import LINEAR
from foldwise_engine.simd import LANES, Vector, clear, fma, load, load_some, splat, store, total


@subroutine
def has_normal(points: Points, function: Kernel) -> bool:
    return function.kind == LINEAR and points.storage == DENSE


@inlined
def _centred(vectors: Floats, row: int, centre: Floats, f: int, width: int) -> Vector:
    """An empty `centre` is the origin."""
    features = load_some(vectors, (row, f), width - f)
    return features - load_some(centre, f, width - f) if len(centre) else features


@subroutine
def _add_products(
    points: Points, function: Kernel, normal: Floats, segment: int, out: Floats, offset: int
) -> None:
    start = points.starts[segment]
    for t in range(start, points.starts[segment + 1], LANES):
        panel, sums = t // LANES, splat(0.0)
        for f in range(function.width):
            sums = fma(normal[f], load(points.panels, (panel, f, 0)), sums)
        store(out, offset + t - start, fma(function.gamma, sums, load(out, offset + t - start)))


@subroutine
def add_by_normal(
    points: Points,
    function: Kernel,
    rows: Ints,
    factors: Floats,
    segment: int,
    out: Floats,
    offset: int,
    normal: Floats,
) -> None:
    """Add a weighted sum of kernel rows, over one segment, to out[offset:]."""
    for f in range(0, function.width, LANES):
        sums = splat(0.0)
        for r in range(len(rows)):
            sums = fma(factors[r], load_some(points.rows, (rows[r], f), function.width - f), sums)
        store(normal, f, sums)
    _add_products(points, function, normal, segment, out, offset)


@subroutine
def _find_normal(
    vectors: Floats,
    centre: Floats,
    width: int,
    class_starts: Ints,
    multipliers: Floats,
    classes: tuple[int, int],
    normal: Floats,
) -> None:
    first, second = classes
    clear(normal, width)
    for own, against in (first, second - 1), (second, first):
        for row in range(class_starts[own], class_starts[own + 1]):
            factor = multipliers[against, row]
            for f in range(0, width if factor != 0.0 else 0, LANES):
                features = _centred(vectors, row, centre, f, width)
                store(normal, f, fma(factor, features, load(normal, f)))


@subroutine
def add_scores_by_normals(
    points: Points, function: Kernel, multipliers: Floats, normal: Floats, out: Floats
) -> None:
    """What `add_scores` does, for one solution."""
    n_classes, pair = len(multipliers) + 1, 0
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            rows, origin, classes = points.rows, normal[:0], (first, second)
            _find_normal(rows, origin, function.width, points.starts, multipliers, classes, normal)
            _add_products(points, function, normal, n_classes, out[pair], 0)
            pair += 1


@kernel
def project_rows(
    normal: Floats,
    out: Floats,
    cancel: Ints,
    vectors: Floats,
    centre: Floats,
    class_starts: Ints,
    multipliers: Floats,
    values: Floats,
) -> None:
    """Each pair's normal times each row of `values`, with no copy of either matrix."""
    n_classes, width, pair = len(multipliers) + 1, len(centre), 0
    for first in range(n_classes):
        for second in range(first + 1, n_classes):
            if is_raised(cancel):
                return
            _find_normal(vectors, centre, width, class_starts, multipliers, (first, second), normal)
            for row in range(len(values)):
                sums = splat(0.0)
                for f in range(0, width, LANES):
                    sums = fma(load(normal, f), _centred(values, row, centre, f, width), sums)
                out[pair, row] = total(sums)
            pair += 1
