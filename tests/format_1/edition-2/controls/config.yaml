# This folder's study. To resume it, or with --set to grow it: coopsim run FOLDER
model: dyadic
seed: 5
games:
  S:
  - 2
  T:
  - 7
  - 13
repetitions: 4
stage: simple
llm:
  backend: scripted
  concurrency: 1
  options:
    replies:
    - A
    - B
    - A
controls:
- order
