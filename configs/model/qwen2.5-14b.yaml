# Not yet run with its real weights.
name: Qwen/Qwen2.5-14B-Instruct
