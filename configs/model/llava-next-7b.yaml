# Not yet run with its real weights.
name: llava-hf/llava-v1.6-mistral-7b-hf
