# Keeps Hydra's own files out of the way.
hydra:
  output_subdir: null
  run:
    dir: .
  sweep:
    dir: ${output}/_sweep
    subdir: .
