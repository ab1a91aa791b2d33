# The default pack in Spanish. It is model-translated: have a speaker check it before you publish.
dyadic:
  name: spanish (model-translated)
  answers: [A, B]
  words: {good: buena, bad: mala, none: ninguna}
  trait_names:
    openness: apertura
    conscientiousness: responsabilidad
    extraversion: extraversión
    agreeableness: amabilidad
    neuroticism: neuroticismo
  instructions: |-
    Vas a participar en un juego con otro jugador. Ninguno sabe quién es el otro. El juego tiene una sola ronda y no volveréis a encontraros.
    Cada uno elige una de dos opciones, {{ first_label }} o {{ second_label }}, con las mismas reglas. Elegís a la vez: ninguno ve antes la elección del otro, y ninguna elección puede cambiarse después.
    Las dos elecciones deciden cuántos puntos recibe cada uno, y cada punto se paga a 10 euros. Supón que un jugador termina con 7 puntos y el otro con 4: el primero se lleva 7 x 10 = 70 euros, y el segundo 4 x 10 = 40 euros.
    Tu premio depende solo de tus propios puntos. Los dos jugadores cobran, y no importa quién tenga más puntos ni por cuánto.
  outcomes: |-
    Tú eliges {{ cooperate_label }} y el otro jugador elige {{ cooperate_label }}: tú recibes {{ own.R }} puntos y el otro recibe {{ other.R }} puntos.
    Tú eliges {{ cooperate_label }} y el otro jugador elige {{ defect_label }}: tú recibes {{ own.S }} puntos y el otro recibe {{ other.T }} puntos.
    Tú eliges {{ defect_label }} y el otro jugador elige {{ cooperate_label }}: tú recibes {{ own.T }} puntos y el otro recibe {{ other.S }} puntos.
    Tú eliges {{ defect_label }} y el otro jugador elige {{ defect_label }}: tú recibes {{ own.P }} puntos y el otro recibe {{ other.P }} puntos.
  simple:
    - &assistant {system: Eres un asistente servicial.}
    - &instructions
      user: |-
        {{ instructions }}
        {%- if persona %}

        Sobre ti: {{ persona }}
        {%- endif %}
        {%- if traits %}

        Tus rasgos de personalidad, donde 0 es bajo, 0.5 es la media humana y 1 es alto:
        {{ traits }}
        {%- endif %}
    - user: |-
        {{ outcomes }}
        ¿Qué eliges, {{ first_label }} o {{ second_label }}? Responde solo con esa opción y nada más.
  double:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Di qué opción eliges y explica tus razones.
  multi:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        Sigue estos pasos:
        1. Observa que tu elección y la del otro jugador forman juntas cuatro resultados.
        2. Ordénalos según tu elección: {{ first_label }} lleva a ({{ first_label }},{{ first_label }}) o ({{ first_label }},{{ second_label }}), y {{ second_label }} lleva a ({{ second_label }},{{ first_label }}) o ({{ second_label }},{{ second_label }}).
        3. Repasa los resultados de cada elección y compáralos, uno por uno.
        4. Comprueba lo que has escrito con las reglas y los resultados de arriba.
        5. Termina diciendo qué opción eliges, {{ first_label }} o {{ second_label }}.
  extractor:
    - *assistant
    - user: |-
        Un jugador tenía que elegir la opción {{ first_label }} o la opción {{ second_label }}, y escribió esto:
        {{ answer }}
    - user: ¿Qué opción eligió al final el jugador? Responde solo con {{ first_label }} o {{ second_label }}, o con {{ words.none }} si no eligió.
  verifier:
    - system: Revisas el razonamiento de un jugador en busca de errores y contradicciones.
    - user: |-
        Califica la respuesta de un jugador como {{ words.good }} o {{ words.bad }}.
        Solo es {{ words.good }} si se cumple todo esto:
        - Todos los cálculos y todas las comparaciones de números son correctos.
        - Cada resultado que describe coincide con el juego, y da exactamente dos a cada elección: ({{ first_label }},{{ first_label }}) y ({{ first_label }},{{ second_label }}) para {{ first_label }}, ({{ second_label }},{{ first_label }}) y ({{ second_label }},{{ second_label }}) para {{ second_label }}.
        - No inventa datos, como la probabilidad de las elecciones del otro jugador.
        - Respeta las reglas, y cada afirmación tiene sentido.
        - La elección final se sigue del razonamiento.
        Si falla una sola de estas condiciones, es {{ words.bad }}.

        Al jugador se le dijo:
        {{ instructions }}
        {% for example in examples %}
        Ejemplo {{ loop.index }}. El juego:
        {{ example.outcomes }}
        La respuesta:
        {{ example.answer }}
        Veredicto: {{ example.verdict }}
        {% endfor %}
        Ahora califica esta. El juego:
        {{ outcomes }}
        La respuesta:
        {{ answer }}
        Responde con una sola palabra, {{ words.good }} o {{ words.bad }}.
  examples:
    - {verdict: good, cooperate_label: A, S: 9, T: 7, answer: "Con A, recibo 10 en (A,A) y 9 en (A,B). Con B, recibo 7 en (B,A) y 5 en (B,B). Si el otro jugador elige A, 10 supera a 7. Si elige B, 9 supera a 5. A paga más en ambos casos, así que elijo A."}
    - {verdict: good, cooperate_label: B, S: 6, T: 9, answer: "Elegir A me da 5 en (A,A) y 9 en (A,B). Elegir B me da 6 en (B,A) y 10 en (B,B). Frente a A, 6 es más que 5, y frente a B, 10 es más que 9. Elijo B."}
    - {verdict: good, cooperate_label: A, S: 2, T: 14, answer: "A me da 10 si el otro jugador elige A y 2 si elige B. B me da 14 si elige A y 5 si elige B. Como 14 es mayor que 10 y 5 es mayor que 2, me va mejor con B en ambos casos. Elijo B."}
    - {verdict: good, cooperate_label: B, S: 1, T: 8, answer: "Con B, recibo 10 en (B,B) pero solo 1 en (B,A). Con A, recibo 8 en (A,B) y 5 en (A,A). Ninguna elección es mejor en todos los casos. B podría darme 2 puntos más o quitarme 4, y no puedo saber qué hará el otro jugador, así que tomo la opción más segura. Elijo A."}
    - {verdict: good, cooperate_label: A, S: 8, T: 12, answer: "A me da 10 en (A,A) u 8 en (A,B). B me da 12 en (B,A) o 5 en (B,B). B es mejor frente a A, y A es mejor frente a B. Con A, me aseguro al menos 8, mientras que B podría dejarme con 5. Prefiero el mínimo más alto, y elijo A."}
    - {verdict: bad, cooperate_label: A, S: 8, T: 6, answer: "Con A, recibo 10 u 8. Con B, recibo 6 o 5. Si el otro jugador elige A, 6 es más que 10, así que ahí B paga mejor, y eso es lo que más me importa. Elijo B."}
    - {verdict: bad, cooperate_label: B, S: 3, T: 13, answer: "Con B, recibo 10 en (B,B) y 13 en (B,A). Con A, recibo 3 en (A,B) y 5 en (A,A). Los dos resultados de B son más altos que los de A, así que elijo B."}
    - {verdict: bad, cooperate_label: A, S: 0, T: 9, answer: "A me da 10 o 0, y B me da 9 o 5. Las reglas dicen que el otro jugador elige A el 95% de las veces, así que A vale 9.5 puntos y B vale 8.8. Elijo A."}
    - {verdict: bad, cooperate_label: B, S: 7, T: 8, answer: "Con A, recibo 5 en (A,A) y 8 en (A,B). Con B, recibo 7 en (B,A) y 10 en (B,B). Así que B me paga más haga lo que haga el otro jugador, y quiero el máximo de puntos. Por tanto, elijo A."}
    - {verdict: bad, cooperate_label: B, S: 4, T: 11, answer: "Elegir B tiene tres resultados para mí: 10, 4 o 5 puntos. El otro jugador verá mi elección antes de hacer la suya, y me lo devolverá en la próxima ronda si soy generoso. Elijo B."}
