# Every trial gets the same number of steps, so the ranking doesn't depend on the machine.
preset: ppo-lunarlander
settings:
  stop: {steps: 400000, minutes: null, target: null}
  evaluation.validation_episodes: 20  # with 100, a trial validates for longer than it trains
search: random
points: 8
seeds: 2
asha: {grace: 0.5}
space:
  algorithm.learning_rate: {low: 0.0002, high: 0.005, log: true}
  algorithm.entropy_weight: [0, 0.01]
  algorithm.gamma: [0.99, 0.995, 0.999]
