# The 121 games by SmolLM3-3B, as exact probabilities (a laptop).
# The games and the temperature are those of Palatsi et al.; the prompts are coopsim's default ones.
# It downloads 6 GB, and needs 9 GB of memory. `coopsim examples` copies a recording of it.
model: dyadic
seed: 1
exact: true
repetitions: 2
llm:
  backend: transformers
  model: HuggingFaceTB/SmolLM3-3B
  temperature: 0.8
  thinking: "off"
