# For actions in a bounded Box where steps are expensive. Give it env.id.
env: {normalise: true}
network: {hidden: [128, 128]}
algorithm:
  name: crossq
  critic_hidden: [256, 256]
  n_step: 3
  learning_rate: 0.001
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 128
  warm_up: 4000
  replay: {capacity: 1000000}
collect: {envs: 8, fragment: 8}
