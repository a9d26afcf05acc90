# Not yet run with its real weights. Its processor needs torchvision: the `vision` extra.
name: Qwen/Qwen2-VL-2B-Instruct
