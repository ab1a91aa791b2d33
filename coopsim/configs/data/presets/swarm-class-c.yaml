# Class C, clusters that form and collapse, by rules.
model: swarm
seed: 1
memory_length: 0
population: class-c
personalities:
  class-c:
    rules: {swarm: {tolerance: [0, 1]}}
