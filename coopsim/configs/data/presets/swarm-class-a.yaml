# Class A, scattered defection, by rules.
model: swarm
seed: 1
memory_length: 0
population: class-a
personalities:
  class-a:
    rules: {swarm: {tolerance: [0, 0.3]}}
