# @package _global_
dataset:
  name: trivia_qa
  hub: mandarjoshi/trivia_qa
  subset: rc.nocontext
  splits: [validation]
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
