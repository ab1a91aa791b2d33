# Memory 0 to 3 by rules: how remembered defections alone can end cooperation.
# It is a baseline for studies with language models. Lengths 0 and 1 give the same run, because the
# one remembered game is the one just played, which shows only what a neighbour plays now.
model: swarm
seed: 1
trials: 10
population: unspecified
sweep:
  memory_length: [0, 1, 2, 3]
