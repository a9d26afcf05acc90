"""How many more right answers each score of a run keeps than plain SE, under the certified rule.

python scripts/score_power.py RUN/responses.parquet
"""

import sys

import numpy as np
import pandas as pd

from coin.selective import auroc, has_response, run_trials
from coin.uncertainty import OPEN_SCORES

table = pd.read_parquet(sys.argv[1])
table = table[has_response(table)]
alphas = np.arange(0.05, 0.8, 0.025).round(3)
for model, pool in table.groupby("model"):
    means = {
        name: run_trials(pool[name], pool["correct"], alphas, ["certified"], trials=200)
        .groupby("alpha")[["power", "accepted"]]
        .mean()
        for name in pool.filter(OPEN_SCORES)
    }
    print(f"{model}: {len(pool):,} questions, {pool['correct'].mean():.1%} right")
    for name, mean in means.items():
        answered = np.maximum(mean["accepted"], means["se"]["accepted"]) / (len(pool) / 2)
        power, plain = (
            each["power"][answered.between(0.1, 0.6)].mean() for each in (mean, means["se"])
        )
        area = auroc(pool[name], pool["correct"])
        print(f"  {name}: AUROC {area:.3f}, {power / plain:.2f}× SE's power")
