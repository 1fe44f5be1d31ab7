env: {id: LunarLander-v3, normalise: true}
network: {hidden: [64, 64], activation: tanh}
algorithm:
  name: ppo
  gamma: 0.999
  gae_lambda: 0.97
  learning_rate: 0.001
  final_rate_share: 0.1
  max_gradient_norm: 0.5
  batch: 256
  epochs: 6
  entropy_weight: 0.01
  continuous_entropy: false
collect: {envs: 32, fragment: 128}
stop: {minutes: 4, target: solved}
