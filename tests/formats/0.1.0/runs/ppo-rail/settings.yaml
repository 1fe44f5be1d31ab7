format_version: 1
env:
  normalise: false
  name: rail
  scenario: scenarios/railway.yaml
  calm: false
  shaping: true
algorithm:
  gamma: 1.0
  learning_rate: 0.003
  final_rate_share: 0.02
  max_gradient_norm: 10.0
  batch: 8
  custom: null
  name: ppo
  central_critic: false
  epochs: 2
  gae_lambda: 0.97
  clip: 0.2
  entropy_weight: 0.003
  initial_deviation: 0.6
  normalise_values: true
  cost_limit: null
  multiplier_rate: 0.1
schedule:
  name: sync
network:
  kind: scorer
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
  steps: 48
  episodes: null
  target: null
evaluation:
  episodes: 3
  validation_episodes: 2
  every_s: 5.0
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
