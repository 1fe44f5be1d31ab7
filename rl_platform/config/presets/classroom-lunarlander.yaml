preset: classroom-cartpole
env: {id: LunarLander-v3, max_steps: 1500}
algorithm: {replay: {capacity: 500000}}
stop: {episodes: 1000}
