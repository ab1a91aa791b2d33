name: extortionate
description: In matches, by rule. Takes twice its partner's gain over mutual defection (Press and Dyson 2012).
rules: {matches: extortionate}
scripted: true
