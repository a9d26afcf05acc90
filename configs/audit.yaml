defaults:
  - recipe
  - judge@available.option: option
  - judge@available.match: match
  - judge@available.hybrid: hybrid
  - judge@available.similarity: similarity
  - judge@available.entailment: entailment
  - judge@available.llm: llm
  - _self_

input: ??? # question, answer, response, and people's verdicts as `correct`
output: outputs/audit.csv
columns: {} # columns.NAME=HEADER
judges: [match, hybrid, similarity, entailment] # also llm and option
