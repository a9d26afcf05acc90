# @package _global_
# The demo's questions without their options.
dataset:
  name: demo_open
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
