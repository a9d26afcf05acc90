# @package _global_
# Black-box scores from fewer samples. The largest goes first, and serves the rest.
defaults:
  - _paper

experiment: samples
default_uncertainty:
  choice: [pe_black]
hydra:
  sweeper:
    params:
      generation.samples: 10,5,3
