# This folder's study. To resume it, or with --set to grow it: coopsim run FOLDER
model: matches
seed: 5
games:
- prisoners-dilemma
- battle-of-the-sexes
continuation: 0.6
noise: 0.1
repetitions: 2
messages: true
population:
  unspecified: 1
  generous-tit-for-tat: 1
  extortionate: 1
llm:
  backend: scripted
  concurrency: 1
  options:
    replies:
    - '{"choice": "A", "reasoning": "It pays.", "message": "Let us both pick A."}'
    - '{"choice": "B", "reasoning": "It pays.", "message": "B again."}'
    - '{"choice": "A", "reasoning": "It pays.", "message": ""}'
    - Hm.
budget:
  calls: 20
