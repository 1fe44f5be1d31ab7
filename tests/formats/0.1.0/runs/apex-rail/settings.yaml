format_version: 1
env:
  normalise: true
  name: rail
  scenario: scenarios/railway.yaml
  calm: false
  shaping: true
algorithm:
  gamma: 1.0
  learning_rate: 0.002
  final_rate_share: 0.0
  max_gradient_norm: 10.0
  batch: 8
  custom: null
  replay:
    kind: prioritized
    capacity: 200
    priority_exponent: 0.2
    importance_exponent: 1.0
  n_step: 3
  samples_per_insert: 2.0
  warm_up: 16
  reward_scale: 1.0
  persistence: 0.0
  name: dqn
  epsilon:
    start: 0.9
    end: 0.9
    decay: 0.9999
    per: step
    ladder: 5.0
    temperature: 0.15
  double: true
  dueling: true
  trace: 0.97
  target_every: 50
  loss: mse
schedule:
  name: apex
  queue: 2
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
  steps: 64
  episodes: null
  target: null
evaluation:
  episodes: 3
  validation_episodes: 2
  every_s: 15.0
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
