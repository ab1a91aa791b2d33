name: win-stay-lose-shift
description: In matches, by rule. Keeps its choice if its partner cooperated, and else switches (Nowak and Sigmund 1993).
rules: {matches: win-stay-lose-shift}
scripted: true
