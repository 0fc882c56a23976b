"""The random walker: the chance that a walk from each cell ends on an inside seed."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kitsview.core.context import Progress, no_progress
from kitsview.core.jit import summing_kernel

Field = NDArray[np.float32]
Flags = NDArray[np.bool_]

_ROUNDS, _STEPS_A_ROUND = 60, 50


def walk(
    links: Sequence[Field],
    inside: Flags,
    outside: Flags,
    tolerance: float = 1e-4,
    progress: Progress = no_progress,
) -> Field:
    """`links[axis]` holds the positive weight between each cell and the next along that axis.

    Conjugate gradients run on the lattice itself, so no matrix is built.
    """
    weights = np.zeros((3, *np.add(inside.shape, 2)), np.float32)
    for axis, own in enumerate(links):
        weights[axis][tuple(slice(1, 1 + size) for size in own.shape)] = own
    shape, ones = weights.shape[1:], np.pad(inside, 1).ravel()
    strides, weights = np.array([shape[1] * shape[2], shape[2], 1]), weights.reshape(3, -1)
    degree, pull = np.zeros((2, len(ones)), np.float32)
    for own, stride in zip(weights, strides, strict=True):
        degree += own + np.roll(own, stride)
        pull += own * np.roll(ones, -stride) + np.roll(own * ones, stride)
    # Scaling both sides gives a unit diagonal, and cuts the seeds and the padding loose.
    free = np.pad(~(inside | outside), 1).ravel() & (degree > 0)
    scale = free / np.sqrt(np.where(free, degree, np.float32(1)))
    for own, stride in zip(weights, strides, strict=True):
        own *= scale * np.roll(scale, -stride)
    residual = (pull * scale).astype(np.float32, copy=False)
    solution, direction = np.zeros_like(residual), residual.copy()
    goal = tolerance**2 * float(residual @ residual)
    for done in range(_ROUNDS):
        progress(done / _ROUNDS)
        if _descend(weights, strides, solution, residual, direction, goal):
            break
    return (solution * scale + ones).reshape(shape)[1:-1, 1:-1, 1:-1].clip(0, 1)


@summing_kernel
def _descend(
    weights: Field,
    strides: NDArray[np.int64],
    solution: Field,
    residual: Field,
    direction: Field,
    goal: float,
) -> bool:
    """One round of steps. Shifted views keep every index the same, so the loops vectorise."""
    a, b = strides[0], strides[1]
    x, r, p = solution[a:-a], residual[a:-a], direction[a:-a]
    before0, before1, before2 = direction[0:], direction[a - b :], direction[a - 1 :]
    after0, after1, after2 = direction[2 * a :], direction[a + b :], direction[a + 1 :]
    back0, back1, back2 = weights[0][0:], weights[1][a - b :], weights[2][a - 1 :]
    on0, on1, on2 = weights[0][a:], weights[1][a:], weights[2][a:]
    image, error = np.empty_like(p), np.float32(0)
    for i in range(len(p)):
        error += r[i] * r[i]
    for _ in range(_STEPS_A_ROUND):
        if error <= goal:
            return True
        curvature = np.float32(0)
        for i in range(len(p)):
            behind = back0[i] * before0[i] + back1[i] * before1[i] + back2[i] * before2[i]
            image[i] = p[i] - behind - on0[i] * after0[i] - on1[i] * after1[i] - on2[i] * after2[i]
        for i in range(len(p)):
            curvature += p[i] * image[i]
        step, earlier, error = error / curvature, error, np.float32(0)
        for i in range(len(p)):
            x[i] += step * p[i]
            r[i] -= step * image[i]
            error += r[i] * r[i]
        turn = error / earlier
        for i in range(len(p)):
            p[i] = r[i] + turn * p[i]
    return False
