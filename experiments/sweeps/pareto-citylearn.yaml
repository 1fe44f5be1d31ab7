# Carbon and the daily peak, weighed against cost. Then: rlp city pareto SWEEP --out front.html
preset: cooperative-citylearn
settings:
  stop: {steps: 120000, minutes: null}
  evaluation.validation_episodes: 10
  env.district.held_out_weeks: [4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52]
space:
  env.district.reward.carbon: [0, 4]
  env.district.reward.daily_peak: [0, 6]
