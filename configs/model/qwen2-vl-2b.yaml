# Not yet run with its real weights.
name: Qwen/Qwen2-VL-2B-Instruct
