format_version: 1
env:
  normalise: true
  name: citylearn
  dataset: town
  district:
    reward:
      relative: true
      local_share: 1
      global_share: 1
      total_cost: 0
      carbon: 0
      peak: 0
      cooperation: 0
      daily_peak: 2
    limits:
      import_kw: 3
      reserve: 0.1
    also_observe:
    - district_peak
    window_hours: 20
  correction: 0.5
  cooperation:
    channel: centralized
    protocol: market
    ratchet: true
    shield: true
    neighbours: null
    rounds: 20
    leader: null
algorithm:
  gamma: 0.98
  learning_rate: 0.004
  final_rate_share: 0.02
  max_gradient_norm: 0.5
  batch: 8
  custom: null
  name: ppo
  central_critic: true
  epochs: 2
  gae_lambda: 0.9
  clip: 0.2
  entropy_weight: 0.0
  initial_deviation: 0.4
  normalise_values: true
  cost_limit: null
  multiplier_rate: 0.1
schedule:
  name: sync
network:
  kind: mlp
  hidden:
  - 4
  activation: relu
  agents: shared
  custom: null
  compiled: true
collect:
  envs: 2
  fragment: 8
  autoreset: true
  processes: 0
stop:
  minutes: null
  steps: 32
  episodes: null
  target: null
evaluation:
  episodes: 3
  validation_episodes: 2
  every_s: 10.0
  max_steps: 10000
output:
  metrics_every_s: 2.0
  checkpoint_every_s: 60.0
  keep_checkpoints: 1
  print_episodes: false
resources:
  actor_cpus: null
  learner_cpus: null
  actor_gpus: 0.0
  learner_gpus: null
  threads: 1
  dashboard: true
faults:
  timeout_s: 120.0
  tolerated: 2
actors: 0
seed: 0
init_from: null
