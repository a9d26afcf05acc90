# Not yet run with its real weights.
name: lmsys/vicuna-13b-v1.5
