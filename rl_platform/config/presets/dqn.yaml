# For discrete actions where steps are expensive. Give it env.id.
env: {normalise: true}
network: {hidden: [128, 128]}
algorithm:
  name: dqn
  n_step: 5
  learning_rate: 0.001
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 16
  target_every: 50
  persistence: 0.8
  epsilon: {start: 1, end: 0.4, decay: 0.9999, ladder: 5}
collect: {envs: 16, fragment: 16}
