from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from coin.conformal import StudyConfig, study
from coin.conformal.inputs import as_labels, as_logits
from coin.errors import CoinError

CONFIG = StudyConfig(
    methods=None,
    sizes=None,
    free_classes=None,
    runs=10,
    alpha=0.1,
    score="thr",
    conftr_steps=10,
    seed=0,
)
rng = np.random.default_rng(0)
LOGITS = rng.normal(0, 2, (2000, 20))
LABELS = (LOGITS + rng.gumbel(size=LOGITS.shape)).argmax(axis=1)


def tuning_bias(logits, labels, config):
    z = as_logits(logits)
    y = as_labels(labels, z)
    return pd.DataFrame(study.measure(z, y, cell, config) for cell in study.plan(*z.shape, config))


def run(**settings):
    return tuning_bias(LOGITS, LABELS, replace(CONFIG, **settings))


@pytest.fixture(scope="module")
def result():
    return run(sizes=[100], free_classes=[5]).set_index("method")


def test_only_methods_with_many_parameters_are_biased(result):
    bias = result.bias
    assert bias["conftr"] > bias["vector_scaling"] > bias["partial_vector_scaling"]
    assert bias["vector_scaling"] > 0.04
    few = ["temperature_scaling", "conftr_order_preserving", "raps", "saps", "score_aggregation"]
    assert bias[few].abs().max() < 0.01
    assert result.parameters.tolist() == [1, 40, 10, 1, 420, 20, 20, 66]


def test_held_out_tuning_keeps_coverage_and_reuse_buys_small_sets_with_it(result):
    assert result.coverage_holdout.tolist() == pytest.approx([0.9] * 8, abs=0.03)
    assert result.size_same["conftr"] < result.size_holdout["conftr"]
    np.testing.assert_allclose(result.bias, result.covgap_same - result.covgap_holdout)


def test_a_cell_depends_on_the_seed_and_not_on_the_other_cells(result):
    assert run(methods=["saps"], sizes=[50, 100]).bias[1] == result.bias["saps"]
    assert run(methods=["saps"], sizes=[100], seed=1).bias[0] != result.bias["saps"]


def test_the_arms_differ_only_in_their_tuning_rows(monkeypatch):
    monkeypatch.setattr(study.scaling, "fit_temperature", lambda *_: np.asarray)
    [row] = run(methods=["temperature_scaling"], sizes=[100], score="aps").itertuples()
    assert row.bias == row.bias_se == 0 < row.covgap_same


def test_n_too_small_for_alpha_gives_full_sets_and_no_bias():
    result = run(sizes=[8], runs=2, free_classes=[1])
    assert (result.size_same == 20).all()
    assert (result.bias == 0).all()


@pytest.mark.parametrize(
    ("rows", "sizes"),
    [
        (40, [10]),
        (100, [10, 20]),
        (10_000, [200, 500, 1000, 2000, 3000]),
        (50_000, [500, 1000, 2000, 3000, 5000]),
    ],
)
def test_default_sizes_fit_the_input(rows, sizes):
    assert [cell.n for cell in study.plan(rows, 4, replace(CONFIG, methods=["raps"]))] == sizes


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [
        (2000, {"sizes": [100, 901]}, "n = 901 leaves too few test rows.* at most 900"),
        (10, {}, "too few test rows.* more rows"),
        (2000, {"free_classes": [21]}, "there are 20 classes"),
    ],
)
def test_settings_that_do_not_fit_are_refused(rows, settings, message):
    with pytest.raises(CoinError, match=message):
        study.plan(rows, 20, replace(CONFIG, **settings))


def test_check_values_on_cifar100(data):
    table = pd.read_parquet(data / "cifar100_logits/resnet20.parquet")
    methods = ["temperature_scaling", "vector_scaling"]
    config = replace(CONFIG, methods=methods, sizes=[1000, 3000], runs=20)
    bias = tuning_bias(table.logits, table.label, config).set_index(["method", "n"]).bias
    assert bias["temperature_scaling", 1000] == pytest.approx(0, abs=0.0005)
    assert bias["vector_scaling", 1000] == pytest.approx(0.041, abs=0.008)
    assert bias["vector_scaling", 3000] == pytest.approx(0.004, abs=0.006)
