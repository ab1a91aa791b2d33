name: grim
description: In matches, by rule. Cooperates until its partner defects once, and never again (Friedman 1971).
rules: {matches: grim}
scripted: true
