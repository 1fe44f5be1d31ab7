format_version: 1
name: Três Rios
horizon_days: 12.0
terminals:
- name: Três Rios
  kind: mine
  rate_t_per_h: 450.0
  slots: 2
  release_h: 2.0
  stocks:
  - {product: soy, initial_t: 30000.0, capacity_t: 80000.0, refill_t_per_h: 330.0}
- name: Veredas
  kind: mine
  rate_t_per_h: 520.0
  release_h: 3.0
  stocks:
  - {product: corn, initial_t: 15000.0, capacity_t: 45000.0, refill_t_per_h: 290.0}
- {name: Barra, kind: port, rate_t_per_h: 960.0, release_h: 2.0}
junctions:
- {name: Serra}
links:
- {from: Três Rios, to: Serra, loaded_h: 6.5, empty_h: 5.1}
- {from: Veredas, to: Serra, loaded_h: 4.2, empty_h: 3.4}
- {from: Serra, to: Barra, loaded_h: 3.4, empty_h: 2.6}
flows:
- {mine: Três Rios, port: Barra, demand_t: 90000.0, product: soy, priority: 1.5}
- {mine: Veredas, port: Barra, demand_t: 72000.0, product: corn}
fleet:
- {capacity_t: 5000.0, count: 3, start: Barra}
- {capacity_t: 4000.0, start: Barra, available_h: 36.0}
maintenance:
- {terminal: Veredas, start_h: 100.0, hours: 12.0}
disturbances: {transit_spread: 0.2, service_spread: 0.15, demand_spread: 0.15, outage_every_h: 300.0, outage_h: 10.0}
