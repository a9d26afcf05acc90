name: entailment
cutoff: 0.7
