# This folder's study. To resume it, or with --set to grow it: coopsim run FOLDER
model: dyadic
seed: 5
games:
  S:
  - 2
  - 8
  T:
  - 7
  - 13
repetitions: 2
exact: true
labels: random
outcome_order: balanced
prompts: spanish
llm:
  backend: scripted
  concurrency: 1
  options:
    replies:
    - A
    - B
    - A
