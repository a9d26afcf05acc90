# @package _global_
dataset:
  name: commonsense_qa
  hub: tau/commonsense_qa
  splits: [train, validation]
model:
  name: google/flan-t5-base
generation:
  samples: 20
