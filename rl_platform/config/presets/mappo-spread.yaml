# Three agents must cover three landmarks. Needs `pip install mpe2`.
env:
  id: mpe2.simple_spread_v4:parallel_env
  args: {continuous_actions: true}
  normalise: true
network: {hidden: [64, 64]}
algorithm:
  name: ppo
  central_critic: true
  gamma: 0.9
  gae_lambda: 0.8
  learning_rate: 0.002
  final_rate_share: 0.1
  max_gradient_norm: 0.5
  batch: 200
  epochs: 5
  initial_deviation: 0.6
collect: {envs: 32, fragment: 26}
stop: {minutes: 3}
evaluation: {episodes: 300, validation_episodes: 20, every_s: 20}
