# @package _global_
# `coin reproduce size=small`: the same experiments, for two CPU cores.
llms: [flan-t5-base, smollm2-360m]
lvlms: [smolvlm-256m]
overrides:
  - limits.commonsense_qa=500
  - limits.trivia_qa=80
  - limits.mm_vet=30
  - generation.image_tiling=false
  - entailment.name=cross-encoder/nli-deberta-v3-small
  - similarity.name=cross-encoder/stsb-distilroberta-base
  - grader.name=google/flan-t5-base
needs_gpu: false
logits: cifar100_logits/resnet20.parquet
output: outputs/reproduce-small
