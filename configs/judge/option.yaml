name: option
cutoff: 0.5
