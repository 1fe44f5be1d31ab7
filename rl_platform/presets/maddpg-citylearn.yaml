preset: mappo-citylearn
algorithm:
  name: maddpg
  gamma: 0.97
  n_step: 4
  learning_rate: 0.002
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 2
  warm_up: 4000
  target_rate: 0.03
  noise: 0.2
  saturation_penalty: 0.02
collect: {envs: 64, fragment: 8}
