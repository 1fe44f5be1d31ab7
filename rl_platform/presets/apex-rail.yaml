# One decision shows its effect a few trips later, so returns are long and the data is fresh.
env: {name: rail, scenario: corridor}
network: {kind: scorer, hidden: [32]}
algorithm:
  name: dqn
  gamma: 1.0
  n_step: 40
  learning_rate: 0.002
  final_rate_share: 0.02
  batch: 512
  samples_per_insert: 1
  warm_up: 20000
  target_every: 50
  replay: {kind: prioritized, capacity: 150000, priority_exponent: 0.2, importance_exponent: 0.4}
  epsilon: {start: 0.3, end: 0.3, ladder: 4}
schedule: {name: apex}
actors: 2
collect: {envs: 256, fragment: 64}
stop: {minutes: 4}
evaluation: {episodes: 200, validation_episodes: 320}
