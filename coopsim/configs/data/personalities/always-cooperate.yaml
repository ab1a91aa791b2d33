name: always-cooperate
description: Always cooperates, by rule, even among language-model agents.
rules: {dyadic: always-cooperate, swarm: always-cooperate}
scripted: true
