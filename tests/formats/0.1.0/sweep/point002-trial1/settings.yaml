format_version: 1
env:
  normalise: true
  name: user
  id: CartPole-v1
  args: {}
  wrappers: []
  max_steps: null
  native_vector: true
  cost: null
algorithm:
  gamma: 0.99
  learning_rate: 0.003
  final_rate_share: 0.1
  max_gradient_norm: 0.5
  batch: 8
  custom: null
  name: ppo
  central_critic: false
  epochs: 6
  gae_lambda: 0.95
  clip: 0.2
  entropy_weight: 0.005
  initial_deviation: 0.6
  normalise_values: true
  cost_limit: null
  multiplier_rate: 0.1
schedule:
  name: sync
network:
  kind: mlp
  hidden:
  - 4
  activation: tanh
  agents: shared
  custom: null
  compiled: true
collect:
  envs: 8
  fragment: 64
  autoreset: true
  processes: 0
stop:
  minutes: null
  steps: 4000
  episodes: null
  target: solved
evaluation:
  episodes: 3
  validation_episodes: 2
  every_s: 2.0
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
