# One decision barely moves the month's total, and its effect shows when the trains come round
# again. So Q is anchored to the router that acted, returns are long, and data is fresh.
env: {name: rail, scenario: corridor, normalise: true, features: 2, warm_start: best}
network: {kind: scorer, scorer: context, hidden: [64]}
algorithm:
  name: dqn
  anchor: {horizon: 2, plays: 8, batch_growth: 8}
  gamma: 1.0
  learning_rate: 0.01
  final_rate_share: 0
  batch: 1024
  samples_per_insert: 0.3
  warm_up: 50000
  replay: {kind: prioritized, capacity: 4096, priority_exponent: 1, importance_exponent: 1}
schedule: {name: apex}
actors: auto
collect: {envs: auto, fragment: 1024}
stop: {minutes: 4}
evaluation: {episodes: 200, validation_episodes: 320, validation_share: 0.1, every_s: 15}
