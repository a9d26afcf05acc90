# Not yet run with its real weights.
name: llava-hf/llava-1.5-13b-hf
