# Not yet run with its real weights. Gated: accept its terms, then run `hf auth login`.
name: meta-llama/Llama-3.1-8B-Instruct
