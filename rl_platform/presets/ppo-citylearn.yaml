# Independent learners. `network.agents=central` makes one controller of them.
preset: mappo-citylearn
network: {agents: separate}
algorithm: {central_critic: false}
