# The comfort task in few steps. A room answers within hours, so the discount is short.
preset: mappo-citylearn-comfort
network: {hidden: [64, 64]}
algorithm:
  name: crossq
  critic_hidden: [128, 128]
  gamma: 0.7
  learning_rate: 0.003
  final_rate_share: 0.2
  batch: 32
  samples_per_insert: 64
  warm_up: 100
  entropy_weight: 0.02
collect: {fragment: 4}
