# For an environment that is seen as images, alone or in a Dict. Give it env.id.
env: {normalise: true}
network: {kind: cnn, hidden: [128]}
algorithm:
  name: ppo
  learning_rate: 0.002
  final_rate_share: 0.05
  max_gradient_norm: 0.5
  batch: 256
  epochs: 2
  gae_lambda: 0.9
  entropy_weight: 0.08  # with much less, it converges early to a poor policy
  continuous_entropy: false
collect: {envs: 64, fragment: 32}
