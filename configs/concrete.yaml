# The strength of concrete, from its mix and its age. examples/data/README.md credits the data.
data: ../examples/data/concrete.csv   # relative to this file
target: compressive_strength
test_size: 0.25
output: runs/concrete                 # relative to the working directory
model:
  random_state: 0
