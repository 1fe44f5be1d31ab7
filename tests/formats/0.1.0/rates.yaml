at_once: 1
preset: ppo-cartpole
settings:
  algorithm.batch: 8
  collect:
    envs: 8
  evaluation:
    episodes: 3
    validation_episodes: 2
  network.hidden:
  - 4
  output.keep_checkpoints: 1
  stop:
    minutes: null
    steps: 4000
space:
  algorithm.learning_rate:
  - 0.001
  - 0.003
  - 0.01
