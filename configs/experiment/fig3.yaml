# @package _global_
# Fig. 3: test FDR against α.
defaults:
  - _paper

experiment: fig3
