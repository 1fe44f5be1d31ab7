env: {id: CartPole-v1, normalise: true}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  name: ppo
  learning_rate: 0.001
  final_rate_share: 0.1
  max_gradient_norm: 0.5
  batch: 256
  epochs: 6
  entropy_weight: 0.005
  continuous_entropy: false
collect: {envs: 16, fragment: 64}
stop: {minutes: 4, target: solved}
evaluation: {every_s: 2}
