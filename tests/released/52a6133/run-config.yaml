# Written by `feat run`. To repeat the run: feat run config.yaml
data: table.csv
target: y
task: regression
time: null
drop:
- sold
weight: null
group: null
test_size: 0.2
read: {}
events: null
output: run
model:
  batch_size: null
  categorical_features: null
  checkpoint: null
  clip: auto
  cluster: null
  cross_rate: 0.25
  device: cpu
  functions:
  - add
  - mul
  - div
  - hypot: sqrt(a**2 + b**2)
  gens: 6
  islands: null
  loss: squared_error
  max_depth: null
  max_dim: null
  max_size: null
  max_stall: null
  max_time: null
  ml:
    Ridge:
      alpha: 0.01
  monotonic_cst: null
  n_jobs: 1
  noise: auto
  offset: null
  parsimony: 1.0
  pop_size: 16
  power: 1.5
  protected_groups: null
  quantile: 0.5
  random_state: 0
  required_features: null
  scorer: null
  sel: tournament
  starting_features: null
  verbosity: 1
  warm_start: false
