# The five human phenotypes in their published shares, by rules.
# From Poncela-Casasnovas et al. (2016).
model: dyadic
seed: 1
repetitions: 200
population: {optimist: 20, pessimist: 21, envious: 30, trustful: 17, undefined: 12}
