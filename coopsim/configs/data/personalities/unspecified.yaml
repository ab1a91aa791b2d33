name: unspecified
description: Adds nothing to the prompt.
