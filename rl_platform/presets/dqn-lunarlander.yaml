env: {id: LunarLander-v3, normalise: true}
network: {hidden: [128, 128]}
algorithm:
  name: dqn
  gamma: 0.995
  n_step: 5
  learning_rate: 0.001
  final_rate_share: 0.1
  reward_scale: 0.1
  batch: 128
  samples_per_insert: 16
  target_every: 100
  replay: {capacity: 200000}
  epsilon: {start: 1, end: 0.05, decay: 0.99995}
collect: {envs: 16, fragment: 8}
stop: {minutes: 4, target: solved}
