# Cooling, hot water and batteries on the citylearn engine, where steps are expensive.
preset: mappo-citylearn
env:
  dataset: citylearn_challenge_2023_phase_1
  dead_zone: 0
  district: {window_hours: 72, held_out_weeks: [3], reward: {peak: 0.01}}
algorithm:
  gamma: 0.8
  gae_lambda: 0.7
  learning_rate: 0.003
  final_rate_share: 0.2
  batch: 48
  epochs: 8
  initial_deviation: 0.3
collect: {envs: 4, fragment: 36}
stop: {minutes: 2}
evaluation: {validation_episodes: 3, every_s: 20}
