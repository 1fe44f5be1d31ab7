name: Três Rios
horizon_days: 12
terminals:
  - {name: Três Rios, kind: mine, slots: 2, rate_t_per_h: 450, release_h: 2,
     stocks: [{product: soy, initial_t: 30000, capacity_t: 80000, refill_t_per_h: 330}]}
  - {name: Veredas, kind: mine, rate_t_per_h: 520, release_h: 3,
     stocks: [{product: corn, initial_t: 15000, capacity_t: 45000, refill_t_per_h: 290}]}
  - {name: Barra, kind: port, rate_t_per_h: 960, release_h: 2}
junctions: [{name: Serra}]
links:
  - {from: Três Rios, to: Serra, loaded_h: 6.5, empty_h: 5.1}
  - {from: Veredas, to: Serra, loaded_h: 4.2, empty_h: 3.4}
  - {from: Serra, to: Barra, loaded_h: 3.4, empty_h: 2.6}
flows:
  - {mine: Três Rios, port: Barra, product: soy, demand_t: 90000, priority: 1.5}
  - {mine: Veredas, port: Barra, product: corn, demand_t: 72000}
fleet:
  - {count: 3, capacity_t: 5000, start: Barra}
  - {count: 1, capacity_t: 4000, start: Barra, available_h: 36}
maintenance: [{terminal: Veredas, start_h: 100, hours: 12}]
disturbances: {transit_spread: 0.2, service_spread: 0.15, demand_spread: 0.15,
               outage_every_h: 300, outage_h: 10}
state:
  start: 2026-03-01 00:00
  now: 2026-03-02 06:00
  trains:
    - {train: 1, place: Barra}
    - {train: 2, flow: 1, arrival: 2026-03-02 10:30}
    - {train: 3, flow: 2, load_t: 4800, place: Serra}
  stocks: [{terminal: Veredas, stock_t: 9500}]
  delivered: [{flow: 1, delivered_t: 5000}]
