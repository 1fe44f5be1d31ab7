env: {id: CartPole-v1, normalise: true}
network: {hidden: [64, 64]}
algorithm:
  name: dqn
  n_step: 5
  learning_rate: 0.001
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 16
  target_every: 50
  persistence: 0.5
  epsilon: {start: 1, end: 0.05, decay: 0.9999}
collect: {envs: 16, fragment: 8}
stop: {minutes: 4, target: solved}
evaluation: {every_s: 2}
