env: {id: Pendulum-v1, normalise: true}
network: {hidden: [64, 64]}
algorithm:
  name: sac
  n_step: 3
  learning_rate: 0.002
  final_rate_share: 0.1
  reward_scale: 0.2
  batch: 128
  samples_per_insert: 24
  warm_up: 4000
  persistence: 0.95
  target_rate: 0.02
collect: {envs: 8, fragment: 8}
stop: {minutes: 1, target: solved}
