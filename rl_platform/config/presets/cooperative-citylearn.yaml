# For a low daily peak: a market holds the district to the day's highest import so far, and the
# buildings learn to keep charge in reserve for it. The limit suits five homes.
preset: mappo-citylearn
env:
  dead_zone: 0
  paired: false
  cooperation: {channel: centralized, protocol: market, ratchet: true}
  district:
    limits: {import_kw: 5}
    also_observe: [district_peak]
    reward: {daily_peak: 2}
algorithm: {initial_deviation: 0.4}
stop: {minutes: 2}
