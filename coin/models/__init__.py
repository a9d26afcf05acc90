"""Everything that runs a model. `settings`, `prompts` and `revisions` import no torch."""
