# Hishiki, Arita and Suzuki, section 3.1
name: big-five
description: Five traits, each drawn for every agent from a clipped normal distribution.
traits:
  openness: {mean: 0.5, sd: 0.16}
  conscientiousness: {mean: 0.5, sd: 0.16}
  extraversion: {mean: 0.5, sd: 0.16}
  agreeableness: {mean: 0.5, sd: 0.16}
  neuroticism: {mean: 0.5, sd: 0.16}
