# Each building corrects a controller, and is rewarded for what it saves over that one.
env:
  name: citylearn
  dataset: citylearn_challenge_2022_phase_1
  normalise: true
  correction: 0.5
  corrects: auto
  dead_zone: 0.2
  paired: true
  district:
    reward: {relative: true, local_share: 1, global_share: 1, total_cost: 0, carbon: 0, peak: 0, cooperation: 0}
network: {hidden: [32, 32]}
algorithm:
  name: ppo
  central_critic: true
  gamma: 0.98
  gae_lambda: 0.9
  learning_rate: 0.004
  final_rate_share: 0.02
  max_gradient_norm: 0.5
  batch: 512
  epochs: 2
  initial_deviation: 0.3
collect: {envs: 128, fragment: 24}
stop: {minutes: 1.5}
evaluation: {validation_episodes: 30, every_s: 10}
