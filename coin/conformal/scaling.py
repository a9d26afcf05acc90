"""Tuning with continuous parameters: maps from logits to logits, each fitted from the identity.

Arrays are stored class by class (Fortran order), which makes the softmax several times faster.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq, minimize

from coin.conformal.inputs import Floats, Labels
from coin.conformal.sets import at

Transform = Callable[[Floats], Floats]
Loss = Callable[[Floats, Labels], tuple[float, Floats]]  # The value, and its gradient by logit.
Objective = Callable[[Floats], tuple[float, Floats]]  # The value, and its gradient by parameter.

MAX_STEPS = 100
SIZE_WEIGHT = 0.1  # Of ConfTr's set size against its log loss.
SOFTNESS = 0.5  # The width, in nats, of the sigmoid that stands for "S ≤ τ".


def log_loss(logits: Floats, labels: Labels) -> tuple[float, Floats]:
    """The mean of −log p(label)."""
    p, log_p = _softmax(logits)
    p[np.arange(len(p)), labels] -= 1
    p /= len(p)
    return -at(log_p, labels).mean(dtype=float), p


def conftr_loss(logits: Floats, labels: Labels, alpha: float) -> tuple[float, Floats]:
    """Log loss plus the smooth size of the sets {y : −log p(y) ≤ τ} (Stutz et al. 2022).

    τ is where the smooth coverage of these rows is 1 − α, so it moves with the logits too.
    """
    p, log_p = _softmax(logits)
    own = at(log_p, labels).astype(float)
    margin = 50 * SOFTNESS
    tau = brentq(
        lambda tau: _soft_step(own + tau)[0].mean() - (1 - alpha),
        -own.max() - margin,
        -own.min() + margin,
    )
    inside, slope = _soft_step(log_p + tau)
    value = -own.mean() + SIZE_WEIGHT * inside.sum(dtype=float) / len(p)

    # Holding the coverage at 1 − α gives ∂τ/∂own = −pull / Σ pull.
    pull = _soft_step(own + tau)[1] + np.finfo(float).tiny
    by_log_p = SIZE_WEIGHT / len(p) * slope
    by_log_p[np.arange(len(p)), labels] -= 1 / len(p) + by_log_p.sum() * (pull / pull.sum())
    return value, by_log_p - p * by_log_p.sum(axis=1, keepdims=True)


def _softmax(logits: Floats) -> tuple[Floats, Floats]:
    """p and log p, from one exponential."""
    log_p = logits - logits.max(axis=1, keepdims=True)
    p = np.exp(log_p)
    total = p.sum(axis=1, keepdims=True)
    p /= total
    log_p -= np.log(total)
    return p, log_p


def _soft_step(x: Floats) -> tuple[Floats, Floats]:
    """The sigmoid of x / SOFTNESS, and its derivative. NumPy's tanh is faster than expit."""
    step = 0.5 + 0.5 * np.tanh(x / (2 * SOFTNESS))
    return step, step * (1 - step) / SOFTNESS


def fit_temperature(
    logits: Floats, labels: Labels, loss: Loss = log_loss, steps: int = MAX_STEPS
) -> Transform:
    """z ↦ az, with a > 0 so that the classes keep their order."""
    z = np.asfortranarray(logits)

    def objective(a: Floats) -> tuple[float, Floats]:
        value, gradient = loss(a * z, labels)
        return value, np.array([(gradient * z).sum()])

    a = _minimise(objective, np.ones(1), steps, lowest=1e-3)
    return lambda z: a * z


def fit_vector(logits: Floats, labels: Labels, free: Labels) -> Transform:
    """z ↦ w∘z + b by log loss. Classes outside `free` keep w = 1 and b = 0."""
    z = np.asfortranarray(logits)
    # A class's w and b nearly cancel over the rows where it is likely. Turning w about the mean
    # logit of those rows parts them, and L-BFGS needs a fraction of the steps.
    weights = _softmax(z)[0] + 1e-12
    centre = np.average(z, axis=0, weights=weights)
    spread = np.sqrt(np.average((z - centre) ** 2, axis=0, weights=weights) + 1)
    standard = (z - centre) / spread
    is_free = np.zeros(z.shape[1], dtype=z.dtype)
    is_free[free] = 1

    def affine(theta: Floats) -> Transform:
        stretch, shift = theta.reshape(2, -1) * is_free
        w, b = 1 + stretch / spread, shift - stretch * centre / spread
        return lambda z: w * z + b

    def objective(theta: Floats) -> tuple[float, Floats]:
        value, gradient = log_loss(affine(theta)(z), labels)
        by_stretch = np.einsum("ik,ik->k", gradient, standard)
        return value, (np.stack([by_stretch, gradient.sum(axis=0)]) * is_free).ravel()

    return affine(_minimise(objective, np.zeros(2 * z.shape[1]), MAX_STEPS))


def fit_matrix(logits: Floats, labels: Labels, loss: Loss, steps: int) -> Transform:
    """z ↦ Wz + b."""
    classes = logits.shape[1]

    def affine(theta: Floats) -> Transform:
        w, b = theta[:-classes].reshape(classes, classes), theta[-classes:]
        return lambda z: (w @ z.T).T + b

    def objective(theta: Floats) -> tuple[float, Floats]:
        value, gradient = loss(affine(theta)(logits), labels)
        return value, np.append(gradient.T @ logits, gradient.sum(axis=0))

    return affine(_minimise(objective, np.append(np.eye(classes), np.zeros(classes)), steps))


def _minimise(
    objective: Objective, start: Floats, steps: int, lowest: float | None = None
) -> Floats:
    """L-BFGS on a float32 objective, stopped where its rounding would hide any further gain."""
    result = minimize(
        lambda theta: objective(theta.astype(np.float32)),
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=None if lowest is None else [(lowest, None)],
        options={"maxiter": steps, "ftol": 1e-6},
    )
    return result.x.astype(np.float32)
