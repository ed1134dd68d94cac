"""What n_jobs means."""

from functools import cache

from foldwise.errors import InputError


@cache
def _usable_cores() -> int:
    from joblib import cpu_count  # It respects affinity and a container's quota.

    return cpu_count()


def count_jobs(n_jobs: int | None) -> int:
    """As in scikit-learn, -1 is all cores and -2 all but one. Unlike there, None is all cores."""
    if n_jobs == 0:
        raise InputError("n_jobs=0 has no meaning. Use None or -1 for all cores.")
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    return max(1, _usable_cores() + 1 + (n_jobs or -1))
