format_version: 1
env:
  normalise: true
  name: user
  id: CartPole-v1
  args: {}
  wrappers: []
  evaluation_args: {}
  evaluation_wrappers: null
  single_instance: false
  max_steps: null
  native_vector: true
  cost: null
algorithm:
  gamma: 0.9
  learning_rate: 0.011781448719376511
  final_rate_share: 0.1
  max_gradient_norm: 0.5
  batch: 256
  custom: null
  name: ppo
  central_critic: false
  epochs: 1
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
  scorer: pooled
  memory: none
  hidden:
  - 4
  activation: tanh
  agents: shared
  custom: null
  compiled: true
collect:
  envs: 4
  fragment: 32
  autoreset: true
  processes: 0
stop:
  minutes: null
  steps: 512
  episodes: null
  target: null
evaluation:
  episodes: 3
  validation_episodes: 2
  validation_share: 0.2
  every_s: 2.0
  max_steps: 10000
output:
  metrics_every_s: 0.001
  checkpoint_every_s: 60.0
  keep_checkpoints: 1
  print_episodes: false
  mlflow: false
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
learners: 1
seed: 1
init_from: null
