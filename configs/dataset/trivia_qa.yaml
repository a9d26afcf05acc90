# @package _global_
dataset:
  name: trivia_qa
  hub: mandarjoshi/trivia_qa
  subset: rc.nocontext
  splits: [validation]
  limit: 4000
model:
  name: HuggingFaceTB/SmolLM2-360M-Instruct
