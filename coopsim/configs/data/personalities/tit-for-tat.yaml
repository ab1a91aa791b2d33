name: tit-for-tat
description: In matches, by rule. Cooperates first, then copies its partner's last choice (Rapoport, in Axelrod 1980).
rules: {matches: tit-for-tat}
scripted: true
