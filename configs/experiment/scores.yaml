# @package _global_
# White-box against black-box scores, and conformal alignment in its original form.
defaults:
  - _paper

experiment: scores
default_uncertainty:
  choice: [pe, pe_black]
  open: [se, se_white, pe, ln_pe, deg, eigv, ecc]
methods: [coin_cp, coin_hfd, ca, ca_trained, certified] # ca_trained learns from all of the scores
