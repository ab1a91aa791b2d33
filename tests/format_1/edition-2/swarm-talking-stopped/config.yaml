# This folder's study. To resume it, or with --set to grow it: coopsim run FOLDER
model: swarm
seed: 5
n_agents: 6
width: 110
steps: 3
memory_length: 2
llm:
  backend: scripted
  concurrency: 1
  options:
    replies:
    - '{"distance": 5, "direction": 30, "strategy": "Cooperate", "reasoning": "I cooperate
      for now.", "message": "Stay close.", "1": "Agent 1 kept its word.", "2": "Agent
      2 kept its word.", "3": "Agent 3 kept its word.", "4": "Agent 4 kept its word.",
      "5": "Agent 5 kept its word.", "6": "Agent 6 kept its word."}'
    - '<think>Cooperate?</think>{"distance": 12, "direction": 200, "strategy": "Defect",
      "reasoning": "I defect for now.", "message": "Trust me.", "1": "Agent 1 kept
      its word.", "2": "Agent 2 kept its word.", "3": "Agent 3 kept its word.", "4":
      "Agent 4 kept its word.", "5": "Agent 5 kept its word.", "6": "Agent 6 kept
      its word."}'
    - '{"distance": 9, "direction": 120, "strategy": "Cooperate", "reasoning": "I
      cooperate for now.", "message": "", "1": "Agent 1 kept its word.", "2": "Agent
      2 kept its word.", "3": "Agent 3 kept its word.", "4": "Agent 4 kept its word.",
      "5": "Agent 5 kept its word.", "6": "Agent 6 kept its word."}'
deliberation: separate
memory_form: both
messages: true
neighbor_order: shuffled
unreadable: retry
max_invalid_share: 0.5
personalities:
  first:
    persona: You are wary.
  second:
    llm:
      backend: scripted
      concurrency: 1
      options:
        replies:
        - '{"distance": 3, "direction": 300, "strategy": "Defect", "reasoning": "I
          defect for now.", "message": "\u00bfCooperamos?", "1": "Agent 1 kept its
          word.", "2": "Agent 2 kept its word.", "3": "Agent 3 kept its word.", "4":
          "Agent 4 kept its word.", "5": "Agent 5 kept its word.", "6": "Agent 6 kept
          its word."}'
        - '{"distance": 3, "direction": 10, "strategy": "Cooperate", "reasoning":
          "I cooperate for now.", "1": "Agent 1 kept its word.", "2": "Agent 2 kept
          its word.", "3": "Agent 3 kept its word.", "4": "Agent 4 kept its word.",
          "5": "Agent 5 kept its word.", "6": "Agent 6 kept its word."}'
        - '{"distance": 7, "direction": 77, "strategy": "Defect", "reasoning": "I
          defect for now.", "1": "Agent 1 kept its word.", "2": "Agent 2 kept its
          word.", "3": "Agent 3 kept its word.", "4": "Agent 4 kept its word.", "5":
          "Agent 5 kept its word.", "6": "Agent 6 kept its word."}'
        - Hm.
population:
  first: 1
  second: 1
budget:
  calls: 27
