"""coin against the best alternative for each job, as ratios from one run. Prints Markdown.

python scripts/bench.py [ROW ...] [--data DIR]

An alternative's batch size is chosen on the small input. Where a row says "scaled", its time on the
large input is that on the small one, multiplied up.
"""

import argparse
import os
import subprocess
import sys
import time
import timeit
import urllib.request
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import workloads as w
from timing import Timing, peak_gigabytes, time_best, time_command, time_work

SMALL, BASE = (f"HuggingFaceTB/SmolLM2-{size}-Instruct" for size in ("135M", "360M"))
T5, VISION = "google/flan-t5-base", "HuggingFaceTB/SmolVLM-256M-Instruct"
ROOT = Path(__file__).resolve().parent.parent
HEADER = (
    "| Work | Size | Alternative | Its time | Ours | Python | Command line | Peak GB, its / ours |"
)


def report(work, size, alternative, theirs, ours, command=None):
    """`theirs` is for the same size. A command is set against their work and their start-up."""
    whole = f"{(theirs.start_up + theirs.seconds) / command.seconds:.1f}×" if command else "–"
    cells = [work, f"{size:,}", alternative, f"{theirs.seconds:.3g} s", f"{ours.seconds:.3g} s"]
    cells += [f"**{theirs.seconds / ours.seconds:.1f}×**", whole]
    cells += [f"{theirs.gigabytes:.1f} / {ours.gigabytes:.1f}"]
    print(f"| {' | '.join(cells)} |", flush=True)


def scaled(timing, factor):
    return timing._replace(seconds=timing.seconds * factor)


def joined(first, second):
    memory = max(first.gigabytes, second.gigabytes)
    return Timing(first.seconds + second.seconds, memory, first.start_up)


def spread(questions, count):
    """So many questions, evenly spaced by length."""
    ordered = sorted(questions, key=lambda q: len(q.text) + sum(map(len, q.choices)))
    step = len(ordered) // count
    return ordered[step // 2 :: step][:count]


def command(*overrides, **options):
    """From an empty cache."""
    with TemporaryDirectory() as folder:
        return time_command(["run", *overrides], folder, **options)


def generating(name, dataset, size, data):
    return [
        f"model.name={name}",
        f"dataset={dataset}",
        f"dataset.limit={size}",
        f"data={data or 'null'}",
        "until=generate",
        "generation.image_tiling=false",
    ]


def against_generate(work, name, dataset, sizes, batches, data):
    """The beams and the samples each get their own best batch size."""
    few, many = sizes
    questions = w.load_questions(dataset, many, data)
    some = spread(questions, few)
    (beams, first), (samples, second) = (
        time_best(w.their_generate, name, some, sample=sample, batch=batches)
        for sample in (False, True)
    )
    alternative = f"`generate`, batches of {first} and {second}"
    report(work, few, alternative, joined(beams, samples), time_work(w.our_generation, name, some))
    beams = time_work(w.their_generate, name, questions, sample=False, batch=first)
    samples = time_work(w.their_generate, name, questions, sample=True, batch=second)
    ours = time_work(w.our_generation, name, questions)
    whole = command(*generating(name, dataset, many, data))
    report(work, many, alternative, joined(beams, samples), ours, whole)


def open_ended(data):
    work = "Beams, samples and log-probabilities: SmolLM2-360M, TriviaQA"
    against_generate(work, BASE, "trivia_qa", (8, 64), (1, 2, 4, 8), data)


def untuned(data):
    work = "The same: SmolLM2-135M, the demo's questions"
    against_generate(work, SMALL, "demo_open", (8, 64), (4, 8), data)


def vision(data):
    against_generate("The same: SmolVLM-256M, MM-Vet", VISION, "mm_vet", (2, 16), (1, 2), data)


def no_beams(data):
    work, port = "Best answer and samples: SmolLM2-360M, TriviaQA", 8731
    questions = w.load_questions("trivia_qa", 64, data)
    some, url = spread(questions, 8), f"http://127.0.0.1:{port}"
    serve = [ROOT / ".ci/llama-server", ROOT / "outputs/llama", str(port), BASE]
    environment = os.environ | {"PYTHON": sys.executable, "LLAMA_ARG_N_PARALLEL": "22"}
    environment |= {"LLAMA_ARG_CTX_SIZE": str(22 * 256)}
    with subprocess.Popen(serve, env=environment, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None and not is_up(url):
                time.sleep(1)
            served, batch = time_best(w.their_server, BASE, some, url=f"{url}/v1", batch=(1, 2))
            served = served._replace(gigabytes=peak_gigabytes(server.pid))
        finally:
            server.terminate()
    paged = time_work(w.their_continuous_batching, BASE, some)
    few, many = (time_work(w.our_generation, BASE, q, beams=1) for q in (some, questions))
    peers = {f"`llama-server`, {batch} at a time": served, "continuous batching": paged}
    for alternative, theirs in peers.items():
        report(work, 8, alternative, theirs, few)
        report(work, 64, f"{alternative}, scaled", scaled(theirs, 8), many)


def is_up(url):
    with suppress(OSError), urllib.request.urlopen(f"{url}/health"):
        return True
    return False


def choice(data):
    questions = w.load_questions("commonsense_qa", 128, data)
    some = spread(questions, 32)
    for name in (BASE, T5):
        work = f"Multiple choice: {Path(name).name.removesuffix('-Instruct')}, CommonsenseQA"
        theirs, batch = time_best(w.their_forward, name, some, batch=(4, 16, 32))
        alternative = f"a forward pass, batches of {batch}"
        report(work, 32, alternative, theirs, time_work(w.our_generation, name, some))
        ours = time_work(w.our_generation, name, questions)
        whole = command(*generating(name, "commonsense_qa", 128, data))
        theirs = time_work(w.their_forward, name, questions, batch=batch)
        report(work, 128, alternative, theirs, ours, whole)


def scores(data):
    """On samples that 7B models wrote, so this row needs --data."""
    path = Path(data, "triviaqa_samples.parquet")
    table = pd.read_parquet(path).sample(64, random_state=0)[["question", "samples"]]
    some = table.iloc[table["question"].str.len().argsort()[4::8]]
    rows = [
        ("SE", ("se",), "entailment"),
        ("Deg, EigV and Ecc", ("deg", "eigv", "ecc"), "similarity"),
    ]
    for work, names, field in rows:
        theirs, batch = time_best(w.their_pairs, some, field, batch=(16, 64))
        alternative = f"`predict` on 90 pairs, batches of {batch}"
        report(work, 8, alternative, theirs, time_work(w.our_scores, some, names))
        with TemporaryDirectory() as folder:
            table.to_parquet(file := Path(folder, "samples.parquet"))
            asked = [f"dataset.path={file}", f"uncertainty=[{','.join(names)}]", "until=score"]
            whole = command("dataset=table", *asked)
        ours = time_work(w.our_scores, table, names)
        report(work, 64, f"{alternative}, scaled", scaled(theirs, 8), ours, whole)


def trials(_):
    for rows in (600, 6000):
        theirs = scaled(time_work(w.their_calibrations, rows), 400)
        alternative = "MAPIE, 4,000 times its time for one"
        report(
            "100 trials × 10 α × 4 methods",
            rows,
            alternative,
            theirs,
            time_work(w.our_trials, rows),
        )


def latency(_):
    with TemporaryDirectory() as folder:
        run = ["run", "model.name=google/flan-t5-small"]
        time_command(run, folder)
        commands = {
            "`coin --help`": ["--help"],
            "A fully cached run of the demo, with figures": run,
        }
        for rows in (10_000, 1_000_000):
            uncertainty, correct, _ = w.labelled_scores(rows)
            table = pd.DataFrame({"uncertainty": uncertainty, "correct": correct})
            table.to_csv(Path(folder, f"{rows}.csv"), index=False)
            commands[f"`coin certify`, {rows:,} rows"] = [
                "certify",
                f"input={rows}.csv",
                "alpha=0.1",
            ]
        for work, arguments in commands.items():
            best = min(time_command(arguments, folder) for _ in range(3))
            print(f"\n{work}: {best.seconds:.2f} s, {best.gigabytes:.2f} GB (best of three)")


def scale(data):
    questions = w.load_questions("trivia_qa", 640, data)
    few, many = (time_work(w.our_generation, SMALL, q) for q in (spread(questions, 64), questions))
    print(
        f"\n640 questions against 64 (SmolLM2-135M): {many.seconds / few.seconds:.1f}× the time; "
        f"{many.gigabytes:.2f} GB against {few.gigabytes:.2f} GB"
    )


def processes(data):
    run = ["run", *generating(SMALL, "demo_open", 256, data)]
    options = {"environment": os.environ | {"OMP_NUM_THREADS": "1"}}
    two = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    seconds, tables = [], []
    for launcher in ([sys.executable], two):
        with TemporaryDirectory() as folder:
            seconds.append(time_command([*run, "output=out"], folder, launcher, **options).seconds)
            tables.append(pd.read_parquet(Path(folder, "out/responses.parquet")))
    texts = [table["response"] + table["samples"].map("|".join) for table in tables]
    print(
        f"\nTwo processes against one, a core each: {seconds[0] / seconds[1]:.2f}× with start-up; "
        f"{(texts[0] == texts[1]).sum()} of {len(texts[0])} rows have the same response and samples"
    )


def limit(data):
    """How near generation comes to the tokens that it must compute, at the dense matrix rate."""
    import torch

    square = torch.ones(2048, 2048)
    rate = 2 * 2048**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=10))
    print(f"\nThe dense matrix rate is {rate / 1e9:.0f} GFLOP/s. For one question:")
    for name, dataset, size in (
        (BASE, "trivia_qa", 64),
        (SMALL, "demo_open", 64),
        (VISION, "mm_vet", 16),
    ):
        model, questions = w.load_model(name), w.load_questions(dataset, size, data)
        started = time.perf_counter()
        tokens, operations = w.count_work(model, questions)
        print(
            f"{name}, {dataset}: {tokens / size:.0f} tokens, whose products would take "
            f"{operations / rate / size:.2f} s; generation takes "
            f"{(time.perf_counter() - started) / size:.2f} s"
        )


ROWS = [
    open_ended,
    untuned,
    vision,
    no_beams,
    choice,
    scores,
    trials,
    latency,
    scale,
    processes,
    limit,
]

if __name__ == "__main__":
    names = {row.__name__: row for row in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"by default all of: {', '.join(names)}")
    parser.add_argument("--data", type=lambda path: Path(path).resolve(), help="local data sets")
    options = parser.parse_args()
    print(HEADER, "| --- " * 8 + "|", sep="\n", flush=True)
    for name in options.rows or [n for n in names if options.data or n != "scores"]:
        names[name](options.data)
