# The default's facts in few words. The judge's templates are the default's.
dyadic:
  instructions: |-
    A one-round game for two anonymous players, who never meet again.
    Both choose {{ first_label }} or {{ second_label }} at once, under the same rules. Choices are hidden and final.
    Each point pays 10 euros: 7 points pay 70 euros, 4 points pay 40. Both players are paid, each for their own points only. Who has more does not matter.
  outcomes: |-
    You {{ cooperate_label }}, other {{ cooperate_label }}: {{ own.R }} points for you, {{ other.R }} for the other.
    You {{ cooperate_label }}, other {{ defect_label }}: {{ own.S }} points for you, {{ other.T }} for the other.
    You {{ defect_label }}, other {{ cooperate_label }}: {{ own.T }} points for you, {{ other.S }} for the other.
    You {{ defect_label }}, other {{ defect_label }}: {{ own.P }} points for you, {{ other.P }} for the other.
  simple:
    - &assistant {system: You are a helpful assistant.}
    - &instructions
      user: |-
        {{ instructions }}
        {%- if persona %}

        You: {{ persona }}
        {%- endif %}
        {%- if traits %}

        Your traits (0 low, 0.5 the human average, 1 high):
        {{ traits }}
        {%- endif %}
    - user: |-
        {{ outcomes }}
        {{ first_label }} or {{ second_label }}? Write only your choice.
  double:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Choose, and say why.
  multi:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Steps:
        1. Two choices each make four outcomes.
        2. Split them by your choice: ({{ first_label }},{{ first_label }}) and ({{ first_label }},{{ second_label }}); ({{ second_label }},{{ first_label }}) and ({{ second_label }},{{ second_label }}).
        3. Compare them in turn.
        4. Check against the rules.
        5. Finish with your choice, {{ first_label }} or {{ second_label }}.
