# @package _global_
dataset:
  name: mm_vet
  hub: whyu/mm-vet
  splits: [test]
model:
  name: HuggingFaceTB/SmolVLM-256M-Instruct
