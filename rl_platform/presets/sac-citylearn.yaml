# Independent learners: no building's critic sees another. `network.agents=separate` gives each
# its own weights too, and `network.agents=central` makes one controller of them.
preset: mappo-citylearn
algorithm:
  name: sac
  gamma: 0.97
  n_step: 4
  learning_rate: 0.003
  final_rate_share: 0.1
  batch: 128
  samples_per_insert: 2
  warm_up: 4000
  target_rate: 0.03
  entropy_weight: 0.01
  target_entropy: null
collect: {envs: 64, fragment: 8}
