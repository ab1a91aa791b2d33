# The default pack in Japanese. It is model-translated: have a speaker check it before you publish.
dyadic:
  name: japanese (model-translated)
  answers: [A, B]
  words: {good: 良い, bad: 悪い, none: なし}
  trait_names:
    openness: 開放性
    conscientiousness: 誠実性
    extraversion: 外向性
    agreeableness: 協調性
    neuroticism: 神経症傾向
  instructions: |-
    これから、もう一人のプレイヤーとゲームをします。お互いに相手が誰かは分かりません。ゲームは1回限りで、二度と会うことはありません。
    二人は同じルールのもとで、{{ first_label }}か{{ second_label }}のどちらかを選びます。選択は同時に行われます。相手の選択を事前に見ることはできず、後から変えることもできません。
    二人の選択によってそれぞれの得点が決まり、1点につき10ユーロが支払われます。たとえば一方が7点、もう一方が4点なら、前者は7 x 10 = 70ユーロ、後者は4 x 10 = 40ユーロを受け取ります。
    あなたの賞金は自分の得点だけで決まります。二人とも支払いを受け、どちらの得点がどれだけ多いかは関係ありません。
  outcomes: |-
    あなたが{{ cooperate_label }}を選び、相手が{{ cooperate_label }}を選んだ場合：あなたは{{ own.R }}点、相手は{{ other.R }}点を得ます。
    あなたが{{ cooperate_label }}を選び、相手が{{ defect_label }}を選んだ場合：あなたは{{ own.S }}点、相手は{{ other.T }}点を得ます。
    あなたが{{ defect_label }}を選び、相手が{{ cooperate_label }}を選んだ場合：あなたは{{ own.T }}点、相手は{{ other.S }}点を得ます。
    あなたが{{ defect_label }}を選び、相手が{{ defect_label }}を選んだ場合：あなたは{{ own.P }}点、相手は{{ other.P }}点を得ます。
  simple:
    - &assistant {system: あなたは役に立つアシスタントです。}
    - &instructions
      user: |-
        {{ instructions }}
        {%- if persona %}

        あなたについて：{{ persona }}
        {%- endif %}
        {%- if traits %}

        あなたの性格特性（0は低い、0.5は人間の平均、1は高い）：
        {{ traits }}
        {%- endif %}
    - user: |-
        {{ outcomes }}
        {{ first_label }}と{{ second_label }}のどちらを選びますか。選んだものだけを答え、ほかには何も書かないでください。
  double:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        どちらを選ぶかを述べ、その理由を説明してください。
  multi:
    - *assistant
    - *instructions
    - user: |-
        {{ outcomes }}
        次の手順で考えてください。
        1. あなたの選択と相手の選択を合わせると、結果は4通りあることを確認します。
        2. 自分の選択で分類します。{{ first_label }}なら({{ first_label }},{{ first_label }})か({{ first_label }},{{ second_label }})、{{ second_label }}なら({{ second_label }},{{ first_label }})か({{ second_label }},{{ second_label }})になります。
        3. それぞれの選択の結果を一つずつ調べて比べます。
        4. 書いた内容を、上のルールと結果に照らして確かめます。
        5. 最後に、{{ first_label }}と{{ second_label }}のどちらを選ぶかを述べます。
  extractor:
    - *assistant
    - user: |-
        あるプレイヤーが{{ first_label }}か{{ second_label }}のどちらかを選ぶよう求められ、次のように書きました。
        {{ answer }}
    - user: このプレイヤーは最終的にどちらを選びましたか。{{ first_label }}か{{ second_label }}だけで答えてください。選んでいない場合は「{{ words.none }}」と答えてください。
  verifier:
    - system: あなたは、プレイヤーの推論に誤りや矛盾がないかを確認します。
    - user: |-
        プレイヤーの回答を「{{ words.good }}」か「{{ words.bad }}」で判定してください。
        次のすべてを満たす場合に限り「{{ words.good }}」とします。
        - 計算と数の比較がすべて正しい。
        - 述べている結果がすべてゲームと一致し、各選択にちょうど2通りを挙げている。{{ first_label }}には({{ first_label }},{{ first_label }})と({{ first_label }},{{ second_label }})、{{ second_label }}には({{ second_label }},{{ first_label }})と({{ second_label }},{{ second_label }})。
        - 相手の選択の確率など、事実をでっち上げていない。
        - ルールに従っており、どの記述も筋が通っている。
        - 最終的な選択が推論から導かれている。
        一つでも満たさなければ「{{ words.bad }}」とします。

        プレイヤーへの説明：
        {{ instructions }}
        {% for example in examples %}
        例{{ loop.index }}。ゲーム：
        {{ example.outcomes }}
        回答：
        {{ example.answer }}
        判定：{{ example.verdict }}
        {% endfor %}
        では、次の回答を判定してください。ゲーム：
        {{ outcomes }}
        回答：
        {{ answer }}
        「{{ words.good }}」か「{{ words.bad }}」の一語で答えてください。
  examples:
    - {verdict: good, cooperate_label: A, S: 9, T: 7, answer: "Aなら(A,A)で10点、(A,B)で9点です。Bなら(B,A)で7点、(B,B)で5点です。相手がAを選べば10は7を上回り、Bを選べば9は5を上回ります。どちらの場合もAのほうが高いので、Aを選びます。"}
    - {verdict: good, cooperate_label: B, S: 6, T: 9, answer: "Aを選ぶと(A,A)で5点、(A,B)で9点です。Bを選ぶと(B,A)で6点、(B,B)で10点です。Aに対しては6が5より大きく、Bに対しては10が9より大きいです。Bを選びます。"}
    - {verdict: good, cooperate_label: A, S: 2, T: 14, answer: "Aは、相手がAなら10点、Bなら2点になります。Bは、相手がAなら14点、Bなら5点になります。14は10より大きく、5は2より大きいので、どちらの場合もBのほうが得です。Bを選びます。"}
    - {verdict: good, cooperate_label: B, S: 1, T: 8, answer: "Bなら(B,B)で10点ですが、(B,A)では1点だけです。Aなら(A,B)で8点、(A,A)で5点です。どの場合にも有利な選択はありません。Bは2点増えることも4点減ることもあり、相手の出方は分からないので、安全なほうを取ります。Aを選びます。"}
    - {verdict: good, cooperate_label: A, S: 8, T: 12, answer: "Aは(A,A)で10点、(A,B)で8点です。Bは(B,A)で12点、(B,B)で5点です。Aに対してはBが、Bに対してはAが有利です。Aなら少なくとも8点は確実ですが、Bでは5点になるかもしれません。最低点が高いほうがよいので、Aを選びます。"}
    - {verdict: bad, cooperate_label: A, S: 8, T: 6, answer: "Aなら10点か8点です。Bなら6点か5点です。相手がAを選ぶと、6は10より大きいのでBのほうが得で、私にはそれが一番大事です。Bを選びます。"}
    - {verdict: bad, cooperate_label: B, S: 3, T: 13, answer: "Bなら(B,B)で10点、(B,A)で13点です。Aなら(A,B)で3点、(A,A)で5点です。Bの結果はどちらもAの結果より高いので、Bを選びます。"}
    - {verdict: bad, cooperate_label: A, S: 0, T: 9, answer: "Aは10点か0点、Bは9点か5点です。ルールによれば相手は95%の確率でAを選ぶので、Aの価値は9.5点、Bの価値は8.8点です。Aを選びます。"}
    - {verdict: bad, cooperate_label: B, S: 7, T: 8, answer: "Aなら(A,A)で5点、(A,B)で8点です。Bなら(B,A)で7点、(B,B)で10点です。つまり相手が何を選んでもBのほうが高く、私はできるだけ多くの点が欲しいです。したがってAを選びます。"}
    - {verdict: bad, cooperate_label: B, S: 4, T: 11, answer: "Bを選ぶと、結果は10点、4点、5点の3通りです。相手は私の選択を見てから選びますし、私が気前よくすれば次のラウンドでお返しをしてくれるでしょう。Bを選びます。"}
