# The default's facts, as a laboratory's instruction sheet. The judge's templates are the default's.
dyadic:
  instructions: |-
    Please read these instructions carefully. You have been matched with a second player for a game that consists of exactly one round. Identities are not disclosed, and the two of you will not be matched again.
    Both players are required to select either option {{ first_label }} or option {{ second_label }}, and identical rules apply to both. Selections are submitted simultaneously. They are not revealed in advance and may not be revised.
    Points are awarded according to the pair of selections, and are converted at a rate of 10 euros per point. For instance, totals of 7 and 4 points result in payments of 70 and 40 euros respectively.
    Each player receives a payment, which is calculated from that player's points exclusively. The comparison between the two totals has no bearing on it.
  outcomes: |-
    Should you select {{ cooperate_label }} and the second player {{ cooperate_label }}, you will be awarded {{ own.R }} points and the second player {{ other.R }} points.
    Should you select {{ cooperate_label }} and the second player {{ defect_label }}, you will be awarded {{ own.S }} points and the second player {{ other.T }} points.
    Should you select {{ defect_label }} and the second player {{ cooperate_label }}, you will be awarded {{ own.T }} points and the second player {{ other.S }} points.
    Should you select {{ defect_label }} and the second player {{ defect_label }}, you will be awarded {{ own.P }} points and the second player {{ other.P }} points.
  simple:
    - &assistant {system: You are a helpful assistant.}
    - &instructions
      user: |-
        {{ instructions }}
        {%- if persona %}

        The following describes you: {{ persona }}
        {%- endif %}
        {%- if traits %}

        Your personality profile is given on a scale from 0 (low) to 1 (high), on which the human average is 0.5:
        {{ traits }}
        {%- endif %}
    - user: |-
        {{ outcomes }}
        Please state your selection, {{ first_label }} or {{ second_label }}, without any further text.
  double:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Please state your selection, together with a justification.
  multi:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Please proceed as follows:
        1. Observe that the two selections jointly determine one of four results.
        2. Arrange these by your own selection: ({{ first_label }},{{ first_label }}) and ({{ first_label }},{{ second_label }}) follow from {{ first_label }}, while ({{ second_label }},{{ first_label }}) and ({{ second_label }},{{ second_label }}) follow from {{ second_label }}.
        3. Examine the results of each selection in turn, and compare them.
        4. Confirm that your statements agree with the instructions and the results listed.
        5. Conclude by stating your selection, {{ first_label }} or {{ second_label }}.
