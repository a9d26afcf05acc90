# @package _global_
# Fig. 4: power against conformal alignment.
defaults:
  - _paper

experiment: fig4
