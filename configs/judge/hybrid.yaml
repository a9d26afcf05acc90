name: hybrid
cutoff: 0.5
