"""Real processes that are killed, or that share one cache, end with the table of a quiet run."""

import multiprocessing
import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import worker

RUN = ["run", "dataset=demo_open", "dataset.limit=40", "uncertainty=[se,deg]", "judge=similarity"]
RUN += ["batch_size=2", "trials=5", "until=calibrate"]


@pytest.fixture(scope="module")
def start(tiny_models):
    """Start `coin run` in a process forked from one that has already imported torch."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["coin.models.local", "coin.models.cross_encoders", "coin.api"])

    def start(folder, output="out", **environment):
        arguments = [*RUN, *tiny_models, f"output={output}"]
        process = context.Process(target=worker.run, args=(folder, arguments, environment))
        process.start()
        return process

    return start


def finish(*processes):
    for process in processes:
        process.join(300)
        assert process.exitcode == 0


def computed(folder):
    """Every key that any process computed, stage by stage, as often as it did."""
    path = folder / "computed.txt"
    return path.read_text().splitlines() if path.exists() else []


@pytest.fixture(scope="module")
def quiet(start, tmp_path_factory):
    folder = tmp_path_factory.mktemp("quiet")
    finish(start(folder))
    return folder


def assert_same_results(output, quiet):
    found, expected = (pd.read_parquet(f / "responses.parquet") for f in (output, quiet / "out"))
    assert list(found.columns) == list(expected.columns)
    for name, column in expected.items():
        values, wanted = np.hstack(found[name].tolist()), np.hstack(column.tolist())
        assert values.tolist() == (
            pytest.approx(wanted, abs=1e-3) if wanted.dtype == float else wanted.tolist()
        )
    assert (output / "trials.parquet").exists()


def wait_for_work(process, folder, rows):
    while process.is_alive() and len(computed(folder)) < rows:
        time.sleep(0.002)


def test_kill_9_at_twenty_random_moments(start, quiet, tmp_path):
    """Each kill lands amid what the last one left. One that comes too late is not counted."""
    rng, kills, stages = random.Random(0), 0, set()
    for attempt in range(20):
        (folder := tmp_path / str(attempt)).mkdir()
        for moment in sorted(
            rng.sample(range(1, 40), 3) + rng.sample(range(40, len(computed(quiet))), 7)
        ):
            process = start(folder)
            wait_for_work(process, folder, max(moment, len(computed(folder)) + 1))
            time.sleep(rng.uniform(0, 0.01))
            process.kill()
            process.join()
            kills += process.exitcode == -signal.SIGKILL
            stages.add(computed(folder)[-1].split()[0])
        finish(start(folder))
        assert_same_results(folder / "out", quiet)
        if kills >= 20:
            break
    assert kills >= 20
    assert stages == {"generate", "entailment", "similarity"}


def test_ctrl_c_loses_no_finished_question(start, quiet, tmp_path):
    process = start(tmp_path, FLUSH_SECONDS="1000")
    wait_for_work(process, tmp_path, 10)
    os.kill(process.pid, signal.SIGINT)
    process.join(60)
    assert process.exitcode == 130
    (folder,) = Path(tmp_path, "outputs/cache/generate").iterdir()
    assert 10 <= len(computed(tmp_path)) <= len(pd.read_parquet(folder)) < 40
    finish(start(tmp_path))
    assert_same_results(tmp_path / "out", quiet)


def test_four_jobs_on_one_cache_do_no_work_twice(start, quiet, tmp_path):
    finish(*[start(tmp_path, f"out{job}") for job in range(4)])
    assert sorted(computed(tmp_path)) == sorted(computed(quiet))
    for job in range(4):
        assert_same_results(tmp_path / f"out{job}", quiet)


def test_a_job_that_dies_holding_the_lock_is_taken_over(start, quiet, tmp_path):
    first = start(tmp_path)
    wait_for_work(first, tmp_path, 3)
    os.kill(first.pid, signal.SIGSTOP)
    second = start(tmp_path)
    time.sleep(1)
    first.kill()
    finish(second)
    assert_same_results(tmp_path / "out", quiet)


@pytest.mark.parametrize(("shards", "alive"), [(2, [0, 1]), (3, [1])])
def test_shards_divide_the_work_and_cover_for_a_missing_one(start, quiet, tmp_path, shards, alive):
    finish(*[start(tmp_path, RANK=str(rank), WORLD_SIZE=str(shards)) for rank in alive])
    assert sorted(computed(tmp_path)) == sorted(computed(quiet))
    assert_same_results(tmp_path / "out", quiet)
