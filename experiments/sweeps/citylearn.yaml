# Whether a central critic pays, and how far the buildings may stray from self-consumption.
preset: mappo-citylearn
settings:
  stop.minutes: 1
seeds: 2
space:
  algorithm.central_critic: [false, true]
  env.correction: [0.25, 0.5, 1.0]
