data: table.csv
target: y
drop: [sold]
test_size: 0.2
output: run
model:
  gens: 6
  pop_size: 16
  n_jobs: 1
  device: cpu
  ml: {Ridge: {alpha: 0.01}}
  functions: [add, mul, div, hypot: sqrt(a**2 + b**2)]
