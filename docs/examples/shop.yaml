preset: ppo-cartpole
env:
  id: shop:Shop
  args: {shelf: 8}
  max_steps: 30
algorithm: {gamma: 0.8}
stop: {minutes: null, steps: 30000}
