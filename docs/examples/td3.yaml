env: {id: Pendulum-v1}
network: {hidden: [64, 64]}
algorithm:
  name: off-policy
  custom: td3:TD3
  args: {noise: 0.2}
  learning_rate: 0.002
  n_step: 3
  reward_scale: 0.1
  samples_per_insert: 64
collect: {envs: 8, fragment: 8}
stop: {minutes: null, steps: 20000}
