preset: mappo-spread
algorithm:
  name: maddpg
  gamma: 0.9
  n_step: 3
  learning_rate: 0.002
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 8
  target_rate: 0.03
  noise: 0.4
  saturation_penalty: 0.01
collect: {envs: 16, fragment: 8}
