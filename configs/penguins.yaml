# A penguin's species, from its measurements. The table has text columns and gaps, and is used as it is.
# examples/data/README.md credits the data.
data: ../examples/data/penguins.csv
target: species
task: classification
drop: [year]
output: runs/penguins
model:
  random_state: 0
