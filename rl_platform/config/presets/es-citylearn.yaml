# A small correction to mpc, searched for directly on an objective that mpc doesn't plan.
env:
  name: citylearn
  dataset: citylearn_challenge_2022_phase_1
  objective: challenge_score
  normalise: true
  correction: 0.1
  corrects: mpc
  district: {delay: true}
network: {hidden: [12]}
algorithm: {name: es, pairs: null, noise: 0.2, learning_rate: 0.8}
actors: auto
collect: {envs: 256}
stop: {minutes: 3}
evaluation: {validation_episodes: 100, every_s: 30}
