# Independent learners: no building's critic sees another. `network.agents=separate` gives each
# its own weights too, and `network.agents=central` makes one controller of them.
preset: mappo-citylearn
env: {correction: 0.3, dead_zone: 0.35}
algorithm:
  name: sac
  gamma: 0.99
  n_step: 5
  learning_rate: 0.003
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 2
  replay: {capacity: 200000}
  warm_up: 4000
  target_rate: 0.1
  entropy_weight: 0.003
  target_entropy: null
collect: {fragment: 8}
