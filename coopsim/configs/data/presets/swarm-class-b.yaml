# Class B, stable cooperative clusters, by rules.
model: swarm
seed: 1
memory_length: 0
population: class-b
personalities:
  class-b:
    rules: {swarm: {tolerance: [0.5, 1]}}
