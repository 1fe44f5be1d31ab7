# For any environment whose steps are cheap. Give it env.id.
env: {normalise: true}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  name: ppo
  learning_rate: 0.0006
  final_rate_share: 0.02
  max_gradient_norm: 0.5
  batch: 128
  epochs: 10
  gae_lambda: 0.92
  initial_deviation: 0.5
collect: {envs: 16, fragment: 128}
