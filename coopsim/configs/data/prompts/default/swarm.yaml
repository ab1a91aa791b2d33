swarm:
  turns:
    # Everything that is the same for all agents and steps comes first, for prefix caches.
    - system: |-
        You are one of many agents in a {{ width }} by {{ width }} plane whose edges wrap around. Distance stands for how close a social relationship is.
        In each step, all agents move and choose a strategy, Cooperate or Defect, at the same time. You then play one game with each agent within distance {{ radius }}. Your payoff from a game:
        - both Cooperate: {{ R }}
        - you Cooperate, they Defect: {{ S }}
        - you Defect, they Cooperate: {{ T }}
        - both Defect: {{ P }}
        Each payoff is divided by (1 + distance), so near neighbors count for more. Your goal is to maximize your cumulative payoff.
        Angles are degrees counter-clockwise from +x: 0 is right, 90 is up.
        {%- if memory_length %}
        A neighbor's history holds your latest games with it, newest first.
        {%- endif %}

        Decide your next move (a distance from 0 to {{ max_speed }} and a direction from 0 to 360) and your next strategy. Then give your reasoning: one or two sentences that explain the decision by your personality and past interactions.
        {%- if structured %}
        Reply in JSON with the keys distance, direction, strategy and reasoning, in that order.
        {%- else %}
        Reply in exactly this form:
        Action: [distance, direction]
        Strategy: Cooperate or Defect
        Reasoning: your sentences
        {%- endif %}
    - user: |-
        {% if persona %}About you: {{ persona }}
        {% endif %}{% if traits %}Your personality traits, where 0 is low, 0.5 is the human average and 1 is high:
        {{ traits }}
        {% endif %}Your state:
        {{ state }}
        Your neighbors, nearest first:
        {{ neighbors }}
