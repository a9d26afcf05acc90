# @package _global_
# Three ways to say that an open answer is right.
defaults:
  - _paper
  - override /dataset: trivia_qa

experiment: judges
hydra:
  sweeper:
    params:
      dataset: trivia_qa
      judge: similarity,entailment,llm
