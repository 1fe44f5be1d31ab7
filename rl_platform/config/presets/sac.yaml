# For actions in a bounded Box where steps are expensive. Give it env.id.
env: {normalise: true}
network: {hidden: [256, 256]}
algorithm:
  name: sac
  n_step: 3
  learning_rate: 0.001
  final_rate_share: 0.1
  batch: 256
  samples_per_insert: 64
  warm_up: 4000
  persistence: 0.5
  target_rate: 0.01
  replay: {capacity: 1000000}
collect: {envs: 8, fragment: 8}
