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
  algorithm.n_step: {low: 10, high: 80}
  network.hidden: [[32], [64], [32, 32]]  # each is wide enough to hold the warm start
