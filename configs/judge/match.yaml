name: match
cutoff: 0.5
