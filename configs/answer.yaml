# Everything else comes from the certificate.
defaults:
  - _self_
  - model: null

certificate: ???
input: ???
output: ???
columns: {} # columns.NAME=HEADER
cache: outputs/cache
device: null
batch_size: null
concurrency: null
