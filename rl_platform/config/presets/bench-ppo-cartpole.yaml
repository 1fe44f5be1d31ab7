# The work on which PPO's speed is compared with other libraries'.
env: {id: CartPole-v1}
network: {hidden: [64, 64], activation: tanh}
algorithm: {name: ppo, learning_rate: 0.0003, max_gradient_norm: 0.5, batch: 512, epochs: 4}
collect: {envs: 16, fragment: 128}
stop: {minutes: 0.5}
