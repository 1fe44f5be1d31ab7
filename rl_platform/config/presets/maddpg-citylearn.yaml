preset: mappo-citylearn
env: {correction: 0.3, dead_zone: 0.35}
algorithm:
  name: maddpg
  gamma: 0.99
  n_step: 5
  learning_rate: 0.003
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 2
  replay: {capacity: 200000}
  warm_up: 4000
  target_rate: 0.1
  noise: 0.3
  saturation_penalty: 0.02  # keeps the actor near the rule where the critic's gradient is only noise
collect: {fragment: 8}
