"""The batched Gram and solve step of the SVM, on a GPU. `learners.svm` states the problem.

The unit of work is a walk: one kernel on one pair of classes, through its rising values of C. A
block of threads takes each. A fit that it cannot certify within a fixed number of steps goes back,
with the rest of its walk, to the CPU's finisher. What a block does depends on its walk alone, and
no sum is atomic, so results do not depend on what shares a launch.

From the bottom up: `block` is all that touches CUDA inside a kernel; `rules` compiles the CPU's
formulas; `wave` is what a launch is given; `gram`, `smo` and `fit` are the parts of the two
solvers, `small` and `large`; `launch` runs them; `pairs` takes a batch apart and finishes it;
`backend` keeps the device and the threads busy.
"""
