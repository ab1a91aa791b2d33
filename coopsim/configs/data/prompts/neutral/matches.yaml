# The default prompts of matches are neutral already.
matches:
  answers: [A, B]
