"""Block coordinate descent along a path of penalties, for a linear, logistic or multinomial model.

`x` is features × patients. Group g is its rows `starts[g]` to `starts[g + 1]`, which must be
orthogonal. The last of a `beta` is its intercept. A fit ends when no condition of optimality is
breached by more than the tolerance.
"""

import numpy as np

from kitsview.core.jit import summing_kernel

_MOST_STEPS = 2000
_MOST_SWEEPS = 500
_LEAST_WEIGHT = 1e-5
_FORCING = 0.1
"""A Newton step is solved only until it has cut the breach to this fraction."""


@summing_kernel
def _shrink(pull: np.ndarray, curvature: np.ndarray, first: int, last: int, bar: float) -> None:
    """Replace a group's `pull` by the b that minimises ½ Σ curvature b² − pull·b + bar ‖b‖."""
    length = 0.0
    for _ in range(50):  # Newton's method for ‖b‖, which it approaches from below
        total = slope = 0.0
        for j in range(first, last):
            divisor = curvature[j] * length + bar
            share = (pull[j] / divisor) ** 2
            total += share
            slope += share * curvature[j] / divisor
        if total <= 1 + 1e-13:
            break
        length += total * (np.sqrt(total) - 1) / slope
    for j in range(first, last):
        pull[j] *= length / (curvature[j] * length + bar)


@summing_kernel
def _combine(x: np.ndarray, beta: np.ndarray, linear: np.ndarray) -> None:
    for i in range(len(linear)):
        linear[i] = beta[-1]
    for j in range(len(x)):
        coefficient = beta[j]
        if coefficient != 0:
            for i in range(len(linear)):
                linear[i] += coefficient * x[j, i]


@summing_kernel
def _update_residual(
    y: np.ndarray,
    linear: np.ndarray,
    k: int,
    classes: bool,
    residual: np.ndarray,
    weights: np.ndarray,
) -> None:
    """Of score `k`. Two classes have one score, against the other's 0."""
    for i in range(len(y)):
        fitted = linear[k, i]
        if classes:
            odds_against = np.exp(-fitted) if len(linear) == 1 else 0.0
            for other in range(len(linear)):
                if other != k:
                    odds_against += np.exp(linear[other, i] - fitted)
            fitted = 1 / (1 + odds_against)
            weights[i] = max(fitted * (1 - fitted), _LEAST_WEIGHT)
        residual[i] = y[i] - fitted


@summing_kernel
def _breach(
    x: np.ndarray,
    residual: np.ndarray,
    starts: np.ndarray,
    beta: np.ndarray,
    penalty: tuple[float, float],
    screen: float,
    pulls: np.ndarray,
    working: np.ndarray,
) -> tuple[float, int]:
    """The worst breach, and how many groups are now listed in `working`.

    A group at zero is passed over if its last pull, the size of its gradient, was below `screen`.
    """
    (lasso, ridge), n = penalty, len(residual)
    total, count = 0.0, 0
    for i in range(n):
        total += residual[i]
    worst = abs(total) / n
    for g in range(len(pulls)):
        first, last = starts[g], starts[g + 1]
        length = squares = 0.0
        for j in range(first, last):
            length += beta[j] * beta[j]
        if length == 0 and pulls[g] < screen:
            continue
        slope = ridge + lasso * np.sqrt((last - first) / length) if length else 0.0
        for j in range(first, last):
            total = 0.0
            for i in range(n):
                total += x[j, i] * residual[i]
            squares += (total / n) ** 2
            if length:
                worst = max(worst, abs(total / n - slope * beta[j]))
        pulls[g] = np.sqrt(squares / (last - first))
        if length or pulls[g] > lasso:
            working[count], count = g, count + 1
            worst = worst if length else max(worst, pulls[g] - lasso)
    return worst, count


@summing_kernel
def _descend(
    x: np.ndarray,
    residual: np.ndarray,
    weights: np.ndarray,
    starts: np.ndarray,
    working: np.ndarray,
    penalty: tuple[float, float],
    tolerance: float,
    beta: np.ndarray,
) -> None:
    """One penalised, weighted least-squares problem, solved in place.

    Correlated features make a fixed order of updates crawl, so each sweep takes a new order. It
    also carries on the last sweep's motion, until that points uphill.
    """
    (lasso, ridge), n = penalty, len(residual)
    curvature, pull, earlier = np.empty(len(beta)), np.empty(len(beta)), np.empty(len(beta))
    earlier_residual, total, heaviest = np.empty(n), 0.0, 0.0
    for i in range(n):
        earlier_residual[i], total = residual[i], total + weights[i]
        heaviest = max(heaviest, weights[i])
    earlier[-1] = beta[-1]
    for g in working:
        alone = starts[g + 1] - starts[g] == 1
        for j in range(starts[g], starts[g + 1]):
            squares = 0.0
            for i in range(n):  # only equal weights keep a group orthogonal
                squares += x[j, i] * x[j, i] * (weights[i] if alone else heaviest)
            curvature[j], earlier[j] = squares / n + ridge, beta[j]
    state, run = len(working), 0
    for _ in range(_MOST_SWEEPS):
        largest = onward = excess = 0.0
        for place in range(len(working)):
            state = state * 6364136223846793005 + 1442695040888963407  # Knuth's generator
            pick = place + ((((state >> 32) & 0xFFFFFFFF) * (len(working) - place)) >> 32)
            g = working[pick]
            working[pick], working[place] = working[place], g
            first, last = starts[g], starts[g + 1]
            for j in range(first, last):
                gradient = 0.0
                for i in range(n):
                    gradient += x[j, i] * residual[i]
                pull[j] = gradient / n + (curvature[j] - ridge) * beta[j]
            if last - first == 1:
                beyond = max(abs(pull[first]) - lasso, 0.0)
                pull[first] = np.copysign(beyond, pull[first]) / curvature[first]
            else:
                _shrink(pull, curvature, first, last, lasso * np.sqrt(last - first))
            for j in range(first, last):
                change = pull[j] - beta[j]
                if change != 0:
                    beta[j], largest = pull[j], max(largest, abs(change) * curvature[j])
                    onward += change * curvature[j] * (beta[j] - earlier[j])
                    for i in range(n):
                        residual[i] -= change * weights[i] * x[j, i]
        for i in range(n):
            excess += residual[i]
        beta[-1] += excess / total
        for i in range(n):
            residual[i] -= excess / total * weights[i]
        if largest < tolerance:
            break
        run = run + 1 if onward > 0 else 1
        carried = min((run - 1) / (run + 1), 0.9)
        for g in working:
            for j in range(starts[g], starts[g + 1]):
                beta[j], earlier[j] = beta[j] + carried * (beta[j] - earlier[j]), beta[j]
        beta[-1], earlier[-1] = beta[-1] + carried * (beta[-1] - earlier[-1]), beta[-1]
        for i in range(n):
            now = residual[i]
            residual[i], earlier_residual[i] = now + carried * (now - earlier_residual[i]), now


@summing_kernel
def _damp(
    linear: np.ndarray, earlier_linear: np.ndarray, beta: np.ndarray, earlier: np.ndarray
) -> None:
    """Newton's step can overshoot where it moves a patient's log-odds far."""
    longest = 0.0
    for i in range(len(linear)):
        longest = max(longest, abs(linear[i] - earlier_linear[i]))
    if longest > 1:
        kept = (1 + np.log(longest)) / longest
        for i in range(len(linear)):
            linear[i] = earlier_linear[i] + kept * (linear[i] - earlier_linear[i])
        for j in range(len(beta)):
            beta[j] = earlier[j] + kept * (beta[j] - earlier[j])


@summing_kernel
def _carry_on(
    x: np.ndarray, beta: np.ndarray, earlier: np.ndarray, amount: float, linear: np.ndarray
) -> None:
    """Go on by a share of the move since `earlier`, but not across zero, and note this place."""
    for k in range(len(beta)):
        for j in range(beta.shape[1]):
            now = beta[k, j]
            guess = now + amount * (now - earlier[k, j])
            beta[k, j], earlier[k, j] = guess if guess * now > 0 or j == len(x) else 0.0, now
        _combine(x, beta[k], linear[k])


@summing_kernel
def follow(
    x: np.ndarray,
    y: np.ndarray,
    classes: bool,
    starts: np.ndarray,
    penalties: np.ndarray,
    shares: tuple[float, float],
    tolerance: float,
    beta: np.ndarray,
    residual: np.ndarray,
    pulls: np.ndarray,
    path: np.ndarray,
) -> bool:
    """Fill `path` for `penalties[1:]`, from a fit at `penalties[0]`, and say if all converged.

    `y` and the fit (`beta`, `residual`, `pulls`) have a row for each score; the fit is kept up to
    date. `shares` turn a penalty into those of the lasso and the ridge.
    """
    scores, n = y.shape
    linear, weights, earlier_linear = np.empty((scores, n)), np.ones(n), np.empty(n)
    last_fit, last_round = np.zeros(beta.shape), np.zeros(beta.shape)
    earlier, working = np.empty(beta.shape[1]), np.empty(pulls.shape[1], np.int64)
    converged = True
    for step in range(len(path)):
        now, last, ahead = penalties[step + 1], penalties[step], 0.0
        if step > 0 and penalties[step - 1] > last > now:
            ahead = min(np.log(last / now) / np.log(penalties[step - 1] / last), 1.0)
        _carry_on(x, beta, last_fit, ahead, linear)
        # The strong rule guesses which groups matter, and a last pass checks them all.
        strong = screen = shares[0] * max(2 * now - last, 0.8 * now)
        penalty, run = (now * shares[0], now * shares[1]), 0
        for _ in range(_MOST_STEPS):
            worst = onward = 0.0
            for k in range(scores):
                _update_residual(y[k], linear, k, classes, residual[k], weights)
                breach, count = _breach(
                    x, residual[k], starts, beta[k], penalty, screen, pulls[k], working
                )
                worst, aim = max(worst, breach), max(0.7 * tolerance, _FORCING * breach)
                if breach <= tolerance:
                    continue
                for j in range(len(earlier)):
                    earlier[j] = beta[k, j]
                for i in range(n):
                    earlier_linear[i] = linear[k, i]
                _descend(x, residual[k], weights, starts, working[:count], penalty, aim, beta[k])
                _combine(x, beta[k], linear[k])
                if classes:
                    _damp(linear[k], earlier_linear, beta[k], earlier)
                for j in range(len(earlier)):
                    onward += (beta[k, j] - earlier[j]) * (beta[k, j] - last_round[k, j])
            if worst <= tolerance and screen == 0:
                break
            screen = strong if worst > tolerance else 0.0
            if scores > 1 and worst > tolerance:  # classes that take turns converge slowly
                run = run + 1 if onward > 0 else 1
                _carry_on(x, beta, last_round, (run - 1) / (run + 2), linear)
        else:
            converged = False
        for k in range(scores):
            for j in range(beta.shape[1]):
                path[step, k, j] = beta[k, j]
    return converged
