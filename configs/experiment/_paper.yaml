# @package _global_
# What all of the paper's experiments share.
defaults:
  - override /dataset: commonsense_qa
  - override /judge: similarity

default_uncertainty:
  choice: [pe]
  open: [se]
matching: lenient
entailment:
  name: microsoft/deberta-large-mnli
similarity:
  name: cross-encoder/stsb-roberta-large
extra_alphas: [0.15, 0.19, 0.25] # where the paper quotes a number

# The similarity judge reads the main answer. Copies of TriviaQA made from its alias lists have to
# guess that, and give such rows an id of their own.
skip_ids: dev_

hydra:
  sweeper:
    params:
      dataset: commonsense_qa,trivia_qa
