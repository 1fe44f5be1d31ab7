# Some environments hold random actions for many steps, which finds rare rewards. Others barely
# explore, which shows the learner what good play leads to.
env: {id: CartPole-v1, normalise: true}
network: {hidden: [64, 64]}
algorithm:
  name: dqn
  n_step: 5
  learning_rate: 0.001
  final_rate_share: 0.1
  reward_scale: 0.1
  batch: 128
  samples_per_insert: 8
  target_every: 30
  persistence: 0.92
  epsilon: {start: 1, end: 0.5, decay: 0.9999, ladder: 6}
collect: {envs: 16, fragment: 16}
stop: {minutes: 4, target: solved}
evaluation: {every_s: 2}
