# A single-track grain railway in March, with ships, quotas and a possession. Its figures are invented.
format_version: 2
name: single-track
horizon_days: 31
start: 2026-03-01 00:00
warm_up_days: 7
terminals:
- name: Wandoo
  kind: mine
  rate_t_per_h: 1000
  release_h: 3
  stocks:
  - {product: wheat, initial_t: 30000, capacity_t: 60000, refill_t_per_h: 430}
  - {product: barley, initial_t: 15000, capacity_t: 36000, refill_t_per_h: 150}
- name: Salt Creek
  kind: mine
  rate_t_per_h: 700
  release_h: 3
  stocks:
  - {product: wheat, initial_t: 20000, capacity_t: 45000, refill_t_per_h: 280}
- name: Mallee Gap
  kind: mine
  rate_t_per_h: 600
  release_h: 2
  stocks:
  - {product: barley, initial_t: 18000, capacity_t: 36000, refill_t_per_h: 170}
- name: Yarran
  kind: mine
  rate_t_per_h: 600
  release_h: 2
  stocks:
  - {product: canola, initial_t: 20000, capacity_t: 40000, refill_t_per_h: 150}
- name: Belah
  kind: mine
  rate_t_per_h: 500
  release_h: 2
  stocks:
  - {product: wheat, initial_t: 12000, capacity_t: 30000, refill_t_per_h: 200}
- {name: North Quay, kind: port, rate_t_per_h: 700, slots: 2, release_h: 3}
- {name: South Quay, kind: port, rate_t_per_h: 900, release_h: 3}
junctions:
- {name: Karri Junction}
- {name: Range Top}
- {name: Coast Junction}
links:
- {from: Wandoo, to: Salt Creek, loaded_h: 9, empty_h: 8, loops: 3, clearance_h: 0.15}
- {from: Salt Creek, to: Karri Junction, loaded_h: 12, empty_h: 10, loops: 5, clearance_h: 0.15}
- {from: Mallee Gap, to: Yarran, loaded_h: 8, empty_h: 7, loops: 1, clearance_h: 0.15}
- {from: Yarran, to: Karri Junction, loaded_h: 10, empty_h: 9, loops: 2, clearance_h: 0.15}
- {from: Karri Junction, to: Range Top, loaded_h: 14, empty_h: 12, loops: 6, clearance_h: 0.15}
- {from: Belah, to: Range Top, loaded_h: 6, empty_h: 5, loops: 1, clearance_h: 0.15}
- {from: Range Top, to: Coast Junction, loaded_h: 10, empty_h: 9, loops: 5, clearance_h: 0.15}
- {from: Coast Junction, to: North Quay, loaded_h: 3, empty_h: 2.5, loops: 1, clearance_h: 0.15}
- {from: Coast Junction, to: South Quay, loaded_h: 4, empty_h: 3.5, loops: 1, clearance_h: 0.15}
flows:
- {mine: Wandoo, port: North Quay, product: wheat, priority: 1.2}
- {mine: Wandoo, port: South Quay, product: wheat, priority: 1.2}
- {mine: Wandoo, port: North Quay, product: barley}
- {mine: Salt Creek, port: North Quay, product: wheat}
- {mine: Mallee Gap, port: South Quay, product: barley}
- {mine: Yarran, port: South Quay, product: canola, priority: 1.4}
- {mine: Belah, port: North Quay, product: wheat, priority: 0.8}
- {mine: Belah, port: South Quay, product: wheat, priority: 0.8, demand_t: 60000}
demand:
- {name: MV Albatross, flow: 1, tonnes: 48000, from_h: 2026-03-01, due_h: 2026-03-08 18:00, late_share: 0.3}
- {name: MV Brolga, flow: 1, tonnes: 60000, from_h: 2026-03-08, due_h: 2026-03-17 06:00, late_share: 0.3}
- {name: MV Curlew, flow: 1, tonnes: 60000, from_h: 2026-03-17, due_h: 2026-03-27 12:00, late_share: 0.3}
- {name: MV Dotterel, flow: 1, tonnes: 54000, from_h: 2026-03-27, due_h: 2026-04-06 06:00, late_share: 0.3}
- {name: MV Egret, flow: 2, tonnes: 54000, from_h: 2026-03-04, due_h: 2026-03-13 12:00, late_share: 0.5}
- {name: MV Fulmar, flow: 2, tonnes: 60000, from_h: 2026-03-18, due_h: 2026-03-30 06:00, late_share: 0.5}
- {name: MV Gannet, flow: 3, tonnes: 42000, from_h: 2026-03-03, due_h: 2026-03-11 06:00}
- {name: MV Heron, flow: 3, tonnes: 54000, from_h: 2026-03-15, due_h: 2026-03-24 18:00}
- {name: Mill 1st half, flow: 4, tonnes: 96000, due_h: 2026-03-16, late_share: 0.7}
- {name: Mill 2nd half, flow: 4, tonnes: 96000, from_h: 2026-03-16, due_h: 2026-04-01, late_share: 0.7}
- {name: MV Ibis, flow: 5, tonnes: 60000, from_h: 2026-03-06, due_h: 2026-03-15 12:00, late_share: 0.3}
- {name: MV Jabiru, flow: 5, tonnes: 60000, from_h: 2026-03-20, due_h: 2026-03-29 18:00, late_share: 0.3}
- {name: MV Kestrel, flow: 6, tonnes: 36000, from_h: 2026-03-02, due_h: 2026-03-10 06:00, late_share: 0.2}
- {name: MV Lapwing, flow: 6, tonnes: 42000, from_h: 2026-03-13, due_h: 2026-03-21 12:00, late_share: 0.2}
- {name: MV Merlin, flow: 6, tonnes: 42000, from_h: 2026-03-26, due_h: 2026-04-03 12:00, late_share: 0.2}
- {name: March feed quota, flow: 7, tonnes: 84000, due_h: 2026-04-01}
- {name: April feed quota, flow: 7, tonnes: 24000, from_h: 2026-04-01, due_h: 2026-04-08}
fleet:
- capacity_t: 6000
  names: [G1, G2, G3, G4, G5, G6, G7, G8, G9, G10, G11, G12, G13, G14, G15, G16, G17, G18, G19, G20, G21, G22, G23, G24]
- {capacity_t: 4000, names: [L1, L2, L3, L4, L5, L6], flows: [canola, 7, 8]}
maintenance:
- {link: Karri Junction to Range Top, start_h: 2026-03-18 06:00, hours: 24}
- {terminal: South Quay, start_h: 2026-03-08 06:00, hours: 8, every_h: 168}
disturbances: {transit_spread: 0.1, service_spread: 0.2, outage_every_h: 200, outage_h: 6}
