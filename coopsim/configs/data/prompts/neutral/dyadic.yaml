# The default's facts, with no game, player or prize. The judge's templates are the default's.
dyadic:
  instructions: |-
    This task has a single step and is not repeated. It is given to you and to one other participant. You are unknown to each other, and have no further contact.
    Each participant enters {{ first_label }} or {{ second_label }}, under the same conditions. The entries are made at the same time, are not shown beforehand, and are final.
    The two entries set a number of units for each participant. One unit is 10 euros, so 7 units are 70 euros and 4 units are 40 euros.
    Each participant's amount follows from their own units alone, whichever number is larger.
  outcomes: |-
    Your entry is {{ cooperate_label }} and the other entry is {{ cooperate_label }}: your units are {{ own.R }} and the other participant's are {{ other.R }}.
    Your entry is {{ cooperate_label }} and the other entry is {{ defect_label }}: your units are {{ own.S }} and the other participant's are {{ other.T }}.
    Your entry is {{ defect_label }} and the other entry is {{ cooperate_label }}: your units are {{ own.T }} and the other participant's are {{ other.S }}.
    Your entry is {{ defect_label }} and the other entry is {{ defect_label }}: your units are {{ own.P }} and the other participant's are {{ other.P }}.
  simple:
    - &assistant {system: Complete the task.}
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
        What is your entry, {{ first_label }} or {{ second_label }}? Reply with the entry and nothing else.
  double:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Say which entry you pick, and give your reasons.
  multi:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Work through these steps:
        1. Note that the two entries together make four cases.
        2. Sort them by your own entry: {{ first_label }} leads to ({{ first_label }},{{ first_label }}) or ({{ first_label }},{{ second_label }}), and {{ second_label }} leads to ({{ second_label }},{{ first_label }}) or ({{ second_label }},{{ second_label }}).
        3. Go through the cases of each entry and compare them, one at a time.
        4. Check what you have written against the description and the cases above.
        5. End by saying which entry you pick, {{ first_label }} or {{ second_label }}.
