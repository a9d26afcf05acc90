defaults:
  - recipe
  - _self_
  - model: null

input: ??? # questions with references, logged responses, or scores with verdicts
alpha: ??? # the largest share of given answers that may be wrong
delta: 0.05 # the chance that the promise fails
output: certificate.json
columns: {} # columns.NAME=HEADER
confidence: null # like `uncertainty`, for columns in which larger means surer
seed: 0

generation:
  seed: ${seed}
