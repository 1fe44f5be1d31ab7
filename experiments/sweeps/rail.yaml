# How fast the router should learn, and how far ahead it should look. Weak trials stop early.
preset: apex-rail
settings:
  actors: 0
  stop.minutes: 1
search: optuna
points: 12
asha: {grace: 0.25, reduction: 2}
space:
  algorithm.learning_rate: {low: 0.0003, high: 0.01, log: true}
  algorithm.anchor.horizon: {low: 0.5, high: 4.0, log: true}
  network.hidden: [[32], [64], [128]]  # each is wide enough to hold the warm start
