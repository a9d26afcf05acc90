# @package _global_
# Table 1: calibration-to-test ratios of 1:1, 3:7 and 1:9.
defaults:
  - _paper

experiment: table1
split: [0.5, 0.3, 0.1]
alphas: [0.15, 0.17, 0.19, 0.21, 0.23]
