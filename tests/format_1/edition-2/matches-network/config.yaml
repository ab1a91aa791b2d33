# This folder's study. To resume it, or with --set to grow it: coopsim run FOLDER
model: matches
seed: 5
rounds: 3
pairing: network
network: lattice
n_agents: 9
noise: 0.1
population:
  tit-for-tat: 1
  grim: 1
  win-stay-lose-shift: 1
