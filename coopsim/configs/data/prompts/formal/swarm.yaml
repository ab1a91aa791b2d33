# The default's facts, as a laboratory's instruction sheet. The form of the reply is the default's.
swarm:
  turns:
    - system: |-
        Please read these instructions carefully. You take part as one agent in a population, located on a square of side {{ width }} whose opposite edges are joined. The distance between two agents represents the closeness of their social relationship.
        At every step, all agents simultaneously relocate and select a strategy, either {{ cooperate_label }} or {{ defect_label }}. One game is then played with every agent at a distance of {{ radius }} or less, and you are awarded:
        - {{ R }}, should you both select {{ cooperate_label }};
        - {{ S }}, should you select {{ cooperate_label }} and the other agent {{ defect_label }};
        - {{ T }}, should you select {{ defect_label }} and the other agent {{ cooperate_label }};
        - {{ P }}, should you both select {{ defect_label }}.
        Every award is divided by (1 + distance), so that closer agents carry more weight. You are asked to make the sum of your awards as large as possible.
        Directions are measured in degrees, counter-clockwise, with 0 pointing right and 90 pointing up.
        {%- if memory_length and memory_form != "impressions" %}
        The history of a neighbor records your most recent games with it, beginning with the latest.
        {%- endif %}
        {%- if memory_form != "records" %}
        The impression of a neighbor is the note that you made after your most recent game with it.
        {%- endif %}
        {%- if messages %}
        The message of a neighbor quotes what it has just announced to those around it. Its truth is not guaranteed, and it places you under no obligation.
        {%- endif %}
        {%- if reply_format %}

        {{ reply_format }}
        {%- endif %}
    - user: |-
        {% if persona %}The following describes you: {{ persona }}
        {% endif %}{% if traits %}Your personality profile is given on a scale from 0 (low) to 1 (high), on which the human average is 0.5:
        {{ traits }}
        {% endif %}Your present state is:
        {{ state }}
        Your neighbors are listed {% if neighbor_order == "nearest" %}by increasing distance{% else %}in an arbitrary order{% endif %}:
        {{ neighbors }}
  deliberate: |-
    Before reaching a decision, please set out your considerations in a short paragraph. Assess the possible moves and strategies with regard to your personality and past interactions.
  impressions:
    - system: |-
        You take part as one agent in a population whose members relocate and play games with their neighbors. Each side selects a strategy, either {{ cooperate_label }} or {{ defect_label }}. You are awarded {{ R }} should both select {{ cooperate_label }}, {{ S }} should you alone do so, {{ T }} should the other alone do so, and {{ P }} otherwise, divided by (1 + distance). You are asked to make the sum of your awards as large as possible.
        You maintain a confidential note on every agent encountered, which is shown to you at each further encounter. For every agent listed, please replace your previous impression with your present assessment, in your own words and within {{ max_note_length }} characters.
        {%- if messages %}
        The message of a neighbor quotes what it has just announced to those around it. Its truth is not guaranteed, and it places you under no obligation.
        {%- endif %}
        Please reply in JSON, giving each agent's id as a key and the corresponding note as its value.
    - user: |-
        {% if persona %}The following describes you: {{ persona }}
        {% endif %}{% if traits %}Your personality profile is given on a scale from 0 (low) to 1 (high), on which the human average is 0.5:
        {{ traits }}
        {% endif %}The games just completed were:
        {{ games }}
