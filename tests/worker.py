"""`coin` in a child process that saves after every batch, and notes each row that it computes."""

import os
import signal
import sys
from pathlib import Path


def run(folder, arguments, environment):
    import torch

    from coin import cli, store

    os.chdir(folder)
    os.environ.update(environment)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    torch.set_num_threads(1)
    store.FLUSH_SECONDS = float(environment.get("FLUSH_SECONDS", 0))
    store.MOST_UNMERGED_PARTS = 5
    save = store.Store._save_as_computed

    def noted(stage, batches):
        for rows in batches:
            yield rows
            with Path("computed.txt").open("a") as file:
                file.writelines(f"{stage} {row['key']}\n" for row in rows if stage != "notes")

    store.Store._save_as_computed = lambda self, batches, total: save(
        self, noted(self.stage, batches), total
    )
    sys.exit(cli.main(arguments))
