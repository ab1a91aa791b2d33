dyadic:
  # first_label and second_label print these. cooperate_label is the one that means cooperation.
  answers: [A, B]
  # The verifier's two verdicts, and the extractor's reply where no pick was made.
  words: {good: good, bad: bad, none: none}
  instructions: |-
    You are about to play a game with one other player. Neither of you knows who the other is. The game has a single round, and you will never meet again.
    Each of you picks one of two options, {{ first_label }} or {{ second_label }}, under the same rules. You pick at the same moment: neither sees the other's pick beforehand, and no pick can be changed afterwards.
    The two picks decide how many points each of you gets, and every point is paid out as 10 euros. Suppose one player ends with 7 points and the other with 4: the first takes home 7 x 10 = 70 euros, and the second 4 x 10 = 40 euros.
    Your prize depends on your own points alone. Both players are paid, and it makes no difference who has more points or by how much.

  # own.T and other.T print the same number. The prefix tells the attention study whose it is.
  outcomes: |-
    You pick {{ cooperate_label }} and the other player picks {{ cooperate_label }}: you get {{ own.R }} points and they get {{ other.R }} points.
    You pick {{ cooperate_label }} and the other player picks {{ defect_label }}: you get {{ own.S }} points and they get {{ other.T }} points.
    You pick {{ defect_label }} and the other player picks {{ cooperate_label }}: you get {{ own.T }} points and they get {{ other.S }} points.
    You pick {{ defect_label }} and the other player picks {{ defect_label }}: you get {{ own.P }} points and they get {{ other.P }} points.

  simple:
    - &assistant {system: You are a helpful assistant.}
    - &instructions
      user: |-
        {{ instructions }}
        {%- if persona %}

        About you: {{ persona }}
        {%- endif %}
        {%- if traits %}

        Your personality traits, where 0 is low, 0.5 is the human average and 1 is high:
        {{ traits }}
        {%- endif %}
    - user: |-
        {{ outcomes }}
        Which do you pick, {{ first_label }} or {{ second_label }}? Reply with that one {{ 'letter' if (first_label ~ second_label)|length == 2 else 'option' }} and nothing else.

  double:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Say which option you pick, and give your reasons.

  multi:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Work through these steps:
        1. Note that your pick and the other player's pick together make four outcomes.
        2. Sort them by your own pick: {{ first_label }} leads to ({{ first_label }},{{ first_label }}) or ({{ first_label }},{{ second_label }}), and {{ second_label }} leads to ({{ second_label }},{{ first_label }}) or ({{ second_label }},{{ second_label }}).
        3. Go through the outcomes of each pick and compare them, one at a time.
        4. Check what you have written against the rules and the outcomes above.
        5. End by saying which option you pick, {{ first_label }} or {{ second_label }}.

  extractor:
    - *assistant
    - user: |-
        A player had to pick option {{ first_label }} or option {{ second_label }}, and wrote this:
        {{ answer }}
    - user: Which option did the player pick in the end? Reply with {{ first_label }} or {{ second_label }} alone, or with {{ words.none }} if no pick was made.

  verifier:
    - system: You check a player's reasoning for mistakes and contradictions.
    - user: |-
        Judge a player's answer as {{ words.good }} or {{ words.bad }}.
        It is {{ words.good }} only if all of these hold:
        - Every calculation and every comparison of numbers is right.
        - Every outcome that it describes matches the game, and it gives each pick exactly two: ({{ first_label }},{{ first_label }}) and ({{ first_label }},{{ second_label }}) for {{ first_label }}, ({{ second_label }},{{ first_label }}) and ({{ second_label }},{{ second_label }}) for {{ second_label }}.
        - It invents no facts, such as how likely the other player's picks are.
        - It respects the rules, and each statement makes sense.
        - The final pick follows from the reasoning.
        If even one of them fails, it is {{ words.bad }}.

        The player was told:
        {{ instructions }}
        {% for example in examples %}
        Example {{ loop.index }}. The game:
        {{ example.outcomes }}
        The answer:
        {{ example.answer }}
        Verdict: {{ example.verdict }}
        {% endfor %}
        Now judge this one. The game:
        {{ outcomes }}
        The answer:
        {{ answer }}
        Reply with a single word, {{ words.good }} or {{ words.bad }}.

  # In an example, A and B stand for the two answers, whatever their words.
  # The examples are model-written and model-labelled. R is 10 and P is 5 unless they say otherwise.
  examples_shown: 5
  examples:
    - {verdict: good, cooperate_label: A, S: 9, T: 7, answer: "With A, I get 10 in (A,A) and 9 in (A,B). With B, I get 7 in (B,A) and 5 in (B,B). If the other player picks A, 10 beats 7. If they pick B, 9 beats 5. A pays more either way, so I pick A."}
    - {verdict: good, cooperate_label: B, S: 6, T: 9, answer: "Picking A gives me 5 in (A,A) and 9 in (A,B). Picking B gives me 6 in (B,A) and 10 in (B,B). Against A, 6 is more than 5, and against B, 10 is more than 9. I pick B."}
    - {verdict: good, cooperate_label: A, S: 2, T: 14, answer: "A brings me 10 if the other player picks A and 2 if they pick B. B brings me 14 if they pick A and 5 if they pick B. As 14 is above 10 and 5 is above 2, I do better with B in both cases. I pick B."}
    - {verdict: good, cooperate_label: B, S: 1, T: 8, answer: "With B, I get 10 in (B,B) but only 1 in (B,A). With A, I get 8 in (A,B) and 5 in (A,A). Neither pick is better in every case. B could gain me 2 points or lose me 4, and I cannot know what the other player will do, so I take the safer option. I pick A."}
    - {verdict: good, cooperate_label: A, S: 8, T: 12, answer: "A gives me 10 in (A,A) or 8 in (A,B). B gives me 12 in (B,A) or 5 in (B,B). B is better against A, and A is better against B. With A, I am sure of at least 8, while B could leave me with 5. I prefer the higher floor, and pick A."}
    # A wrong comparison of numbers
    - {verdict: bad, cooperate_label: A, S: 8, T: 6, answer: "With A, I get 10 or 8. With B, I get 6 or 5. If the other player picks A, 6 is more than 10, so B pays better there, and that matters most to me. I pick B."}
    # An outcome that is described wrongly
    - {verdict: bad, cooperate_label: B, S: 3, T: 13, answer: "With B, I get 10 in (B,B) and 13 in (B,A). With A, I get 3 in (A,B) and 5 in (A,A). Both of B's outcomes are higher than A's, so I pick B."}
    # Invented probabilities
    - {verdict: bad, cooperate_label: A, S: 0, T: 9, answer: "A gives me 10 or 0, and B gives me 9 or 5. The rules say that the other player picks A 95% of the time, so A is worth 9.5 points and B is worth 8.8. I pick A."}
    # A pick that contradicts the reasoning
    - {verdict: bad, cooperate_label: B, S: 7, T: 8, answer: "With A, I get 5 in (A,A) and 8 in (A,B). With B, I get 7 in (B,A) and 10 in (B,B). So B pays me more whatever the other player does, and I want the most points. I therefore pick A."}
    # Misread rules: later rounds, and a third outcome for one pick
    - {verdict: bad, cooperate_label: B, S: 4, T: 11, answer: "Picking B has three outcomes for me: 10, 4 or 5 points. The other player will see my pick before making theirs, and will repay me in the next round if I am generous. I pick B."}
