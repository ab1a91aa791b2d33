# This folder's study. To resume it, or with --set to grow it: coopsim run FOLDER
model: swarm
seed: 5
n_agents: 6
width: 110
steps: 10
memory_length: 2
population: inputs/353a727b/pupil.yaml
