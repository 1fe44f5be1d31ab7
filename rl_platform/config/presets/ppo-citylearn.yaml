# Independent learners: no building's critic sees another. `network.agents=separate` gives each
# its own weights too, and `network.agents=central` makes one controller of them.
preset: mappo-citylearn
algorithm: {central_critic: false}
