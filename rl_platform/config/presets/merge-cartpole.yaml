preset: dqn-cartpole
schedule: {name: merge, games: 20, order_s: 2}
actors: 2
