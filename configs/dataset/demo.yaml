# @package _global_
# Everyday questions with five options, written for this project by a language model.
dataset:
  name: demo
model:
  name: google/flan-t5-base
generation:
  samples: 20
