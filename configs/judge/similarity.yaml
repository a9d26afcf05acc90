name: similarity
cutoff: 0.7
