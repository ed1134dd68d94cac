"""Logistic regression, solved exactly.

With row weights w, the loss -log P(label) of each row, and intercepts left out of the norms:

    minimise  sum(w * loss) + l1 * |beta|_1 + l2 * |beta|^2 / 2,

where l1 = l1_ratio / C and l2 = (1 - l1_ratio) / C. Two classes have one output, the log odds of
the second. More have an output each, and a softmax.

From the bottom up: `design` lays out the rows; `likelihood` differentiates the loss; `factor` and
`quadratic` solve Newton's subproblem, and `secants` correct it; `step` and `solver` iterate and
certify; `separation` tells when no finite fit exists; `jobs` runs many fits in a call. `wide`
shrinks a ridge problem, `firth` replaces the penalty, and `inference` gives standard errors.
`model`, `batch` and `subsets` are the ways in.
"""
