# A phenotype of Poncela-Casasnovas et al. (2016). The persona is our wording of its rule.
name: undefined
description: Cooperates half of the time, whatever the game.
persona: >-
  You pay no attention to the points, and choose as if by tossing a coin.
rules: {dyadic: undefined, matches: undefined}
