# Seven classic rules in a noisy, repeated prisoner's dilemma (rules, free).
model: matches
seed: 1
games: prisoners-dilemma
rounds: 100
noise: 0.02
repetitions: 10
self_play: true
population:
  always-cooperate: 1
  always-defect: 1
  tit-for-tat: 1
  generous-tit-for-tat: 1
  grim: 1
  win-stay-lose-shift: 1
  extortionate: 1
