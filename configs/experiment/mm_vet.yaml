# @package _global_
# Vision-language models on MM-Vet.
defaults:
  - _paper
  - override /dataset: mm_vet

experiment: mm_vet
hydra:
  sweeper:
    params:
      dataset: mm_vet
