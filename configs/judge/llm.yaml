name: llm
cutoff: 0.5
