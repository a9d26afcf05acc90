from functools import partial

import numpy as np
import pytest
from scipy.optimize import approx_fprime

from coin.conformal import scaling

CONFTR = partial(scaling.conftr_loss, alpha=0.1)
FITS = {
    "temperature": scaling.fit_temperature,
    "vector": partial(scaling.fit_vector, free=np.arange(4)),
    "partial vector": partial(scaling.fit_vector, free=np.array([3, 1])),
    "order-preserving": partial(scaling.fit_temperature, loss=CONFTR, steps=10),
    "matrix": partial(scaling.fit_matrix, loss=CONFTR, steps=10),
}


def simulate(rows, truth=np.asarray):
    """Labels are drawn from softmax(truth(logits))."""
    rng = np.random.default_rng(0)
    z = rng.normal(0, 2, (rows, 4)).astype(np.float32)
    return z, (truth(z) + rng.gumbel(size=z.shape)).argmax(axis=1)


@pytest.mark.parametrize("name", FITS)
def test_gradients_match_finite_differences(name, monkeypatch):
    problems = []

    def record(objective, start, *args, **kwargs):
        problems.append((objective, start))
        return start

    monkeypatch.setattr(scaling, "_minimise", record)
    z, y = simulate(60)
    unfitted = FITS[name](z.astype(float), y)
    [(objective, start)] = problems
    theta = start + np.random.default_rng(1).normal(0, 0.2, start.shape)
    expected = approx_fprime(theta, lambda theta: objective(theta)[0], 1e-6)
    np.testing.assert_allclose(objective(theta)[1], expected, atol=1e-5)
    np.testing.assert_allclose(unfitted(z), z)  # Every fit starts from the identity.


def test_temperature_scaling_finds_the_true_temperature():
    z, y = simulate(10_000, lambda z: 0.4 * z)
    assert scaling.fit_temperature(z, y)(np.ones(1)) == pytest.approx(0.4, abs=0.02)


def test_vector_scaling_finds_the_true_weights():
    w, b = np.array([0.5, 1, 1.5, 0.8]), np.array([1, 0, -1, 0])
    transform = FITS["vector"](*simulate(20_000, lambda z: w * z + b))
    at_zero, at_one = transform(np.array([np.zeros(4), np.ones(4)]))
    assert at_one - at_zero == pytest.approx(w, abs=0.05)
    assert at_zero - at_zero.mean() == pytest.approx(b, abs=0.1)


def test_frozen_classes_keep_both_weight_and_bias():
    z, y = simulate(200, lambda z: 0.5 * z + [2, 0, 0, 0])
    unchanged = (FITS["partial vector"](z, y)(z) == z).all(axis=0)
    assert unchanged.tolist() == [True, False, True, False]


@pytest.mark.parametrize("name", ["temperature", "order-preserving"])
def test_order_survives_a_model_that_points_the_wrong_way(name):
    z, y = simulate(200, np.negative)
    np.testing.assert_array_equal(FITS[name](z, y)(z).argsort(axis=1), z.argsort(axis=1))


def test_conftr_lowers_its_loss_and_more_so_when_unconstrained():
    z, y = simulate(200, lambda z: 0.4 * z)
    ordered, free = (CONFTR(FITS[name](z, y)(z), y)[0] for name in ("order-preserving", "matrix"))
    assert free < ordered < CONFTR(z, y)[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize(("rows", "scale"), [(1, 1), (30, 0), (30, 1e4), (30, 1e11)])
def test_degenerate_rows_give_finite_logits(name, rows, scale):
    z, y = simulate(rows)
    assert np.isfinite(FITS[name](z * scale, y)(z)).all()
