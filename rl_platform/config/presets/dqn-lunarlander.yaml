preset: dqn-cartpole
env: {id: LunarLander-v3}
network: {hidden: [128, 128]}
algorithm:
  gamma: 0.995
  n_step: 8
  learning_rate: 0.002
  persistence: 0.5
  epsilon: {end: 0.3, ladder: 3}
evaluation: {every_s: 5}
