# For an environment in which one observation is not enough to act on. Give it env.id.
env: {normalise: true}
network: {memory: gru, hidden: [64]}
algorithm:
  name: ppo
  learning_rate: 0.003
  final_rate_share: 0.05
  max_gradient_norm: 0.5
  batch: 1024
  epochs: 4
  gae_lambda: 0.85
  entropy_weight: 0.01
  continuous_entropy: false
collect: {envs: 64, fragment: 64}
