# Not yet run with its real weights.
name: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B
