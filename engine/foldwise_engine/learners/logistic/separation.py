"""Telling when the likelihood has no finite maximum (Albert and Anderson, 1984)."""

from foldwise_engine.jit import Ints, subroutine
from foldwise_engine.learners.logistic.design import Design
from foldwise_engine.learners.logistic.factor import factorise
from foldwise_engine.learners.logistic.likelihood import Rows, fill_hessian
from foldwise_engine.learners.logistic.quadratic import Quadratic


@subroutine
def has_certain_rows(rows: Rows, limit: float) -> bool:
    """Whether some fitted probability is within `limit` of 0 or 1."""
    least = 1.0
    for chance in rows.chances.flat:
        least = min(least, float(chance))
    return least < limit


@subroutine
def _count_dependent(
    design: Design, columns: Ints, rows: Rows, model: Quadratic, limit: float, cancel: Ints
) -> int:
    """The Hessian's nullity, if chances under `limit` were 0 and the others equal."""
    chances, size = rows.chances.flat, rows.chances.shape[1] * len(columns)
    for t in range(rows.chances.size):
        chances[t] = chances[t] >= limit
    for j in range(size):
        model.members[j] = model.factor.order[j] = j
    fill_hessian(design, columns, model.members[:size], rows, model.hessian, cancel)
    model.size[0], model.factor.size[0] = 0, size
    return factorise(model.factor, model.hessian, cancel)


@subroutine
def is_separated(
    design: Design, columns: Ints, rows: Rows, model: Quadratic, limit: float, cancel: Ints
) -> bool:
    """Whether, where the gradient has vanished, some direction moves only rows that are certain.

    Nothing then holds the coefficients back. Certain rows alone prove nothing, since a strong
    feature with a long tail has them too. This overwrites `rows` and `model`.
    """
    among_uncertain = _count_dependent(design, columns, rows, model, limit, cancel)
    return among_uncertain > 0 and among_uncertain > _count_dependent(
        design, columns, rows, model, 0.0, cancel
    )
