name: generous-tit-for-tat
description: In matches, by rule. Tit for tat that lets some defections pass (Nowak and Sigmund 1992).
rules: {matches: generous-tit-for-tat}
scripted: true
