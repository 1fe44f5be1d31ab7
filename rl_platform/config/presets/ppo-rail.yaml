env: {name: rail, scenario: corridor, normalise: true, features: 2, warm_start: best}
network: {kind: scorer, hidden: [32]}
algorithm:
  name: ppo
  gamma: 1.0
  gae_lambda: 0.99
  learning_rate: 0.0005
  final_rate_share: 0.02
  batch: 2048
  epochs: 2
  entropy_weight: 0.003
collect: {envs: 128, fragment: 256}
stop: {minutes: 4}
evaluation: {episodes: 200, validation_episodes: 320}
