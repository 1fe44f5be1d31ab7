# DQN as courses first teach it: one environment, an update per step, and no refinements.
env: {id: CartPole-v1, max_steps: 500, native_vector: false}
network: {hidden: [512, 256]}
algorithm:
  name: dqn
  double: false
  dueling: false
  target_every: null
  loss: mse
  learning_rate: 0.001
  max_gradient_norm: null
  gamma: 0.99
  batch: 64
  samples_per_insert: 64
  warm_up: 64
  replay: {kind: uniform, capacity: 10000}
  epsilon: {start: 1, decay: 0.99, end: 0.01, per: episode}
collect: {envs: 1, fragment: 1}
stop: {minutes: null, episodes: 200}
output: {print_episodes: true}
