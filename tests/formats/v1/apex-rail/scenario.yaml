format_version: 1
name: five-lines
terminals:
- name: Souza
  kind: mine
  rate_t_per_h: 1000.0
  release_h: 5.0
  stocks:
  - {initial_t: 10886.0, capacity_t: 60000.0, refill_t_per_h: 100.0}
- name: Mendes
  kind: mine
  rate_t_per_h: 857.1429
  release_h: 5.0
  stocks:
  - {initial_t: 3899.0, capacity_t: 60000.0, refill_t_per_h: 85.7143}
- name: Camargo de Abreu
  kind: mine
  rate_t_per_h: 674.1573
  release_h: 5.0
  stocks:
  - {initial_t: 6578.0, capacity_t: 60000.0, refill_t_per_h: 67.4157}
- name: Leão
  kind: mine
  rate_t_per_h: 333.3333
  release_h: 5.0
  stocks:
  - {initial_t: 7719.0, capacity_t: 60000.0, refill_t_per_h: 33.3333}
- name: Cavalcanti da Prata
  kind: mine
  rate_t_per_h: 1000.0
  release_h: 5.0
  stocks:
  - {initial_t: 10029.0, capacity_t: 60000.0, refill_t_per_h: 100.0}
- {name: Campos da Serra, kind: port, rate_t_per_h: 1200.0, release_h: 5.0}
- {name: Santos, kind: port, rate_t_per_h: 600.0, release_h: 5.0}
- {name: Ferreira de Pereira, kind: port, rate_t_per_h: 400.0, release_h: 5.0}
- {name: Caldeira Alegre, kind: port, rate_t_per_h: 200.0, release_h: 5.0}
- {name: Ramos do Campo, kind: port, rate_t_per_h: 1500.0, release_h: 5.0}
links:
- {from: Souza, to: Campos da Serra, loaded_h: 21.33, empty_h: 10.0}
- {from: Mendes, to: Santos, loaded_h: 68.51, empty_h: 99.44}
- {from: Camargo de Abreu, to: Ferreira de Pereira, loaded_h: 30.32, empty_h: 85.1}
- {from: Leão, to: Caldeira Alegre, loaded_h: 51.95, empty_h: 15.16}
- {from: Cavalcanti da Prata, to: Ramos do Campo, loaded_h: 10.0, empty_h: 46.42}
flows:
- {mine: Souza, port: Campos da Serra, demand_t: 60000.0}
- {mine: Mendes, port: Santos, demand_t: 60000.0}
- {mine: Camargo de Abreu, port: Ferreira de Pereira, demand_t: 60000.0}
- {mine: Leão, port: Caldeira Alegre, demand_t: 60000.0}
- {mine: Cavalcanti da Prata, port: Ramos do Campo, demand_t: 60000.0}
fleet:
- {capacity_t: 6000.0, count: 15}
