# harvest on its ninth day, with a train in each kind of position.
name: harvest
horizon_days: 30
terminals:
  - name: Chapada
    kind: mine
    slots: 2
    rate_t_per_h: 450
    release_h: 2
    stocks:
      - {product: soy, initial_t: 30000, capacity_t: 80000, refill_t_per_h: 330}
      - {product: corn, initial_t: 12000, capacity_t: 40000, refill_t_per_h: 170}
  - name: Veredas
    kind: mine
    rate_t_per_h: 520
    release_h: 3
    stocks:
      - {product: soy, initial_t: 15000, capacity_t: 45000, refill_t_per_h: 290}
  - name: Três Rios
    kind: mine
    rate_t_per_h: 380
    release_h: 2
    stocks:
      - {product: corn, initial_t: 9000, capacity_t: 30000, refill_t_per_h: 230}
  - name: Planalto
    kind: mine
    rate_t_per_h: 610
    release_h: 1.5
    stocks:
      - {product: soy, initial_t: 6000, capacity_t: 50000, refill_t_per_h: 260}
  - name: Barra Grande
    kind: port
    slots: 2
    rate_t_per_h: 560
    release_h: 2
    stocks:
      - {product: soy, initial_t: 40000, capacity_t: 70000, drain_t_per_h: 480}
      - {product: corn, initial_t: 10000, capacity_t: 35000, drain_t_per_h: 210}
  - name: Ilha Rasa
    kind: port
    rate_t_per_h: 780
    release_h: 3
    stocks:
      - {product: soy, initial_t: 20000, capacity_t: 45000, drain_t_per_h: 330}
      - {product: corn, initial_t: 5000, capacity_t: 25000, drain_t_per_h: 170}
junctions:
  - {name: Entroncamento}
  - {name: Serra}
links:
  - {from: Chapada, to: Entroncamento, loaded_h: 23.5, empty_h: 19.1}
  - {from: Veredas, to: Entroncamento, loaded_h: 11.2, empty_h: 9.4}
  - {from: Entroncamento, to: Serra, loaded_h: 14.3, empty_h: 11.7}
  - {from: Três Rios, to: Serra, loaded_h: 8.6, empty_h: 7.3}
  - {from: Planalto, to: Serra, loaded_h: 17.9, empty_h: 14.8}
  - {from: Serra, to: Barra Grande, loaded_h: 12.4, empty_h: 10.6}
  - {from: Serra, to: Ilha Rasa, loaded_h: 19.7, empty_h: 16.2}
  - {from: Planalto, to: Ilha Rasa, loaded_h: 26.3, empty_h: 21.9}
flows:
  - {mine: Chapada, port: Barra Grande, product: soy, demand_t: 150000, priority: 1.5}
  - {mine: Chapada, port: Ilha Rasa, product: soy, demand_t: 72000}
  - {mine: Chapada, port: Barra Grande, product: corn, demand_t: 84000}
  - {mine: Veredas, port: Barra Grande, product: soy, demand_t: 132000}
  - {mine: Veredas, port: Ilha Rasa, product: soy, demand_t: 54000, priority: 2}
  - {mine: Três Rios, port: Barra Grande, product: corn, demand_t: 66000}
  - {mine: Três Rios, port: Ilha Rasa, product: corn, demand_t: 90000}
  - {mine: Planalto, port: Ilha Rasa, product: soy, demand_t: 108000}
  - {mine: Planalto, port: Barra Grande, product: soy, demand_t: 60000}
fleet:
  - {count: 8, capacity_t: 7200, start: Barra Grande}
  - {count: 7, capacity_t: 4800, start: Ilha Rasa}
  - {count: 3, capacity_t: 6000, start: Barra Grande, available_h: 36}
maintenance:
  - {terminal: Barra Grande, start_h: 300, hours: 36}
  - {terminal: Veredas, start_h: 480, hours: 48}
disturbances:
  transit_spread: 0.2
  service_spread: 0.15
  demand_spread: 0.15
  outage_every_h: 300
  outage_h: 10
state:
  start: 2026-03-01 00:00
  now: 2026-03-09 06:00
  trains:
    - {train: 1, place: Barra Grande}
    - {train: 2, place: Serra, arrival: 2026-03-09 10:30}
    - {train: 3, flow: 1, arrival: 2026-03-10 02:00}
    - {train: 4, flow: 4, place: Entroncamento, load_t: 7050}
    - {train: 5, flow: 4, place: Veredas, service_end: 2026-03-09 13:00}
    - {train: 6, flow: 5, place: Veredas, arrival: 2026-03-09 03:15}
    - {train: 7, flow: 7, place: Ilha Rasa, load_t: 7200, service_end: 2026-03-09 08:00}
    - {train: 8, flow: Planalto to Ilha Rasa (soy), load_t: 7200, arrival: 2026-03-09 21:00}
    - {train: 9, flow: 6, place: Serra}
    - {train: 10, flow: 3, load_t: 4800, arrival: 2026-03-10 16:00}
    - {train: 11, flow: 1, load_t: 4800, place: Barra Grande}
    - {train: 12, flow: 8, arrival: 2026-03-09 19:00}
    - {train: 13, flow: 2, place: Chapada, service_end: 2026-03-09 15:00}
    - {train: 14, flow: 9, load_t: 4800, arrival: 2026-03-10 07:00}
    - {train: 15, flow: 7, arrival: 2026-03-10 01:00}
    - {train: 16, flow: 1, arrival: 2026-03-10 20:00}
    - {train: 17, place: Ilha Rasa}
    - {train: 18, place: Barra Grande}
  stocks:
    - {terminal: Chapada, product: soy, stock_t: 41000}
    - {terminal: Veredas, stock_t: 9500}
    - {terminal: Barra Grande, product: soy, stock_t: 12000}
    - {terminal: Chapada, product: corn, stock_t: 12000}
    - {terminal: Três Rios, stock_t: 9000}
    - {terminal: Planalto, stock_t: 6000}
    - {terminal: Barra Grande, product: corn, stock_t: 10000}
    - {terminal: Ilha Rasa, product: soy, stock_t: 20000}
    - {terminal: Ilha Rasa, product: corn, stock_t: 5000}
  delivered:
    - {flow: 1, delivered_t: 36000}
    - {flow: 4, delivered_t: 31200}
    - {flow: 5, delivered_t: 14400}
    - {flow: 6, delivered_t: 19200}
    - {flow: 7, delivered_t: 21600}
    - {flow: 8, delivered_t: 24000}
