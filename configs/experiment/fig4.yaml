# @package _global_
# Fig. 4: power against conformal alignment, in the authors' form and in its original one.
defaults:
  - _paper

experiment: fig4
methods: [coin_cp, coin_hfd, ca, ca_trained, certified]
