# For an environment that is seen as images, alone or in a Dict. Give it env.id.
env: {normalise: true}
network: {kind: cnn, hidden: [128]}
algorithm:
  name: ppo
  learning_rate: 0.0015
  final_rate_share: 0.05
  max_gradient_norm: 0.5
  batch: 256
  epochs: 3
  gae_lambda: 0.9
  entropy_weight: 0.01
collect: {envs: 32, fragment: 32}
