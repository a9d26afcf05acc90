# Not yet run with its real weights.
name: meta-llama/Llama-3.1-8B-Instruct
