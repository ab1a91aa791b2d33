# Memory 0 to 3 by rules: the punishment trap as a null model.
# Lengths 0 and 1 coincide, as an agent's newest memory is the present.
model: swarm
seed: 1
trials: 10
population: unspecified
sweep:
  memory_length: [0, 1, 2, 3]
