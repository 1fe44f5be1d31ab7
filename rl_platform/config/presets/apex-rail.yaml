# One decision barely moves the month's total, and shows its effect a few trips later. So returns
# are long, data is fresh, and exploration tries near ties, where there is something to learn.
env: {name: rail, scenario: corridor, normalise: true, features: 2, warm_start: best}
network: {kind: scorer, hidden: [32]}
algorithm:
  name: dqn
  gamma: 1.0
  n_step: 20
  trace: 0.92
  loss: mse
  learning_rate: 0.002
  final_rate_share: 0
  batch: 512
  samples_per_insert: 1
  warm_up: 20000
  target_every: 50
  replay: {kind: prioritized, capacity: 75000, priority_exponent: 0.2, importance_exponent: 1}
  epsilon: {start: 0.9, end: 0.9, ladder: 5, temperature: 0.15}
schedule: {name: apex}
actors: auto
collect: {envs: 256, fragment: 64}
stop: {minutes: 4}
evaluation: {episodes: 200, validation_episodes: 320, every_s: 15}
