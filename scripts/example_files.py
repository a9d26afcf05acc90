"""Write the README's example files from the demo: questions.csv to certify on, and new.csv."""

import pandas as pd

from coin.data import write_table
from coin.data.benchmarks import DEMO

table = pd.read_json(DEMO, lines=True)[["question", "answer"]].sample(frac=1, random_state=0)
write_table(table[:400], "questions.csv")
write_table(table[400:600], "new.csv")
