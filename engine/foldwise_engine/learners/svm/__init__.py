"""The C-SVC of LIBSVM, solved exactly for many settings at once.

For two classes with signs y, kernel K and bounds lower <= 0 <= upper, in signed multipliers:

    minimise  beta'K beta / 2 - y'beta   subject to  sum(beta) = 0,  lower <= beta <= upper.

The residual y - K beta is the negative gradient. A solution is optimal when no multiplier that
can rise has a larger residual than one that can fall; the largest such excess is the violation.

From the bottom up: `rules` holds the formulas; `gram` computes kernel values and `row_cache` keeps
them; `smo` and `active_set` solve a dense `dual`; `working_set` feeds them a large problem in
blocks; `gradient` and `certificate` check the result; `scoring` applies it; `path` walks C; `batch`
and `model` are the ways in.
"""
