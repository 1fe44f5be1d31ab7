# Imitates the best of your rules, and improves on it. Give it env.id and env.baselines.
env: {normalise: true}
algorithm: {name: improve}
actors: auto
collect: {envs: auto, fragment: 64}
evaluation: {validation_episodes: 400, validation_share: 0.1, every_s: 20}
