"""BSGC as published: a plain Gibbs sampler over the mean, every patient's field and the precisions.

It shares no code with the quadrature, and never uses the eigenbasis for a draw or a density.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import logsumexp

OFFSETS = np.logspace(-3, 3, 13)


def laplacian(levels):
    cells = [(row, column) for row in range(levels) for column in range(row + 1)]
    beside = np.array([[abs(a - c) + abs(b - d) == 1 for c, d in cells] for a, b in cells])
    return np.diag(beside.sum(axis=1)) - 1.0 * beside


def sample(y, lattice, offsets, iterations, rng):
    """The second half of a chain of (β, τε, τη, q)."""
    (n, cells), offsets = y.shape, np.array(offsets)
    eye = np.eye(cells)
    log_determinants = np.array([np.linalg.slogdet(lattice + q * eye)[1] for q in offsets])
    beta, noise, field, q = y.mean(axis=0), 2 / y.var(axis=0).mean(), 1 / y.var(), offsets[0]
    chain = []
    for _ in range(iterations):
        root = cholesky(field * (lattice + q * eye) + noise * eye, check_finite=False)
        eta = cho_solve((root, False), noise * (y - beta).T, check_finite=False)
        eta += solve_triangular(root, rng.standard_normal((cells, n)), check_finite=False)
        precision = n * noise + 1 / 1000
        beta = rng.normal(noise * (y - eta.T).sum(axis=0) / precision, precision**-0.5)
        noise = rng.gamma(0.001 + y.size / 2, 1 / (0.001 + ((y - beta - eta.T) ** 2).sum() / 2))
        rough, size = (eta * (lattice @ eta)).sum(), (eta**2).sum()
        field = rng.gamma(0.1 + y.size / 2, 1 / (0.1 + (rough + q * size) / 2))
        if len(offsets) > 1:
            logs = n * log_determinants / 2 - field * offsets * size / 2
            q = offsets[np.argmax(logs + rng.gumbel(size=len(offsets)))]
        chain.append((beta, noise, field, q))
    return chain[iterations // 2 :]


def log_densities(chain, lattice, new):
    """Draws × new rows, with the new patient's field integrated out."""
    eye, logs = np.eye(len(lattice)), []
    inverses = {q: np.linalg.inv(lattice + q * eye) for q in {draw[3] for draw in chain}}
    for beta, noise, field, q in chain:
        root = cholesky(inverses[q] / field + eye / noise, lower=True, check_finite=False)
        scores = solve_triangular(root, (new - beta).T, lower=True, check_finite=False)
        logs.append(-(scores**2).sum(axis=0) / 2 - np.log(root.diagonal()).sum())
    return np.array(logs) - len(eye) / 2 * np.log(2 * np.pi)


def log_odds(y, classes, new, levels, offsets, iterations, rng, batches=10):
    """Of the second class, with equal priors, and their Monte Carlo errors by batch means."""
    lattice, means, errors = laplacian(levels), [], []
    for own in (0, 1):
        chain = sample(y[classes == own], lattice, offsets, iterations, rng)
        logs = log_densities(chain, lattice, new)
        means.append(logsumexp(logs, axis=0) - np.log(len(logs)))
        ratios = np.exp(logs - means[-1]).reshape(batches, -1, len(new)).mean(axis=1)
        errors.append(ratios.std(axis=0, ddof=1) / np.sqrt(batches))
    return means[1] - means[0], np.hypot(*errors)
