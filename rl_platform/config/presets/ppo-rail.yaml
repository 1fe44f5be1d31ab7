env: {name: rail, scenario: corridor}
network: {kind: scorer, hidden: [32]}
algorithm:
  name: ppo
  gamma: 1.0
  gae_lambda: 0.97
  learning_rate: 0.003
  final_rate_share: 0.02
  batch: 1024
  epochs: 2
  entropy_weight: 0.003
collect: {envs: 256, fragment: 64}
stop: {minutes: 4}
evaluation: {episodes: 200, validation_episodes: 320}
