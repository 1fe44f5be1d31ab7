# Two routers that play the same month differ by just what their choices were worth. So the search
# needs no value function, and does as well on a large railway as on a small one.
env: {name: rail, scenario: corridor, normalise: true, shaping: false, features: 2, warm_start: best}
network: {kind: scorer, scorer: skip, hidden: [16]}
algorithm: {name: es, pairs: null}
actors: auto
collect: {envs: auto}
stop: {minutes: 2}
evaluation: {episodes: 200, validation_episodes: 320, every_s: 30, max_steps: 1000000}
