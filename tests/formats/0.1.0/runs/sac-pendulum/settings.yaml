format_version: 1
env:
  normalise: true
  name: user
  id: Pendulum-v1
  args: {}
  wrappers: []
  max_steps: 20
  native_vector: true
  cost: null
algorithm:
  gamma: 0.99
  learning_rate: 0.002
  final_rate_share: 0.1
  max_gradient_norm: 10.0
  batch: 8
  custom: null
  replay:
    kind: uniform
    capacity: 200
    priority_exponent: 0.6
    importance_exponent: 0.4
  n_step: 3
  samples_per_insert: 2.0
  warm_up: 16
  reward_scale: 0.2
  persistence: 0.95
  target_rate: 0.02
  name: sac
  entropy_weight: 0.2
  target_entropy: -1.0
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
  steps: 64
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
