"""A SimPy model that owns its loop: two repair crews look after a plant's machines for a week."""

import random

import simpy

WEEK = 7 * 24  # hours
SPEED = 4  # km/h


def simulate(choose, seed, machines=20):
    """Returns minus the output that was lost while machines were down."""
    env, plant = simpy.Environment(), random.Random(seed)
    broken, calls, lost = [], simpy.Container(env), 0.0

    def machine(place, output, usual_repair, luck):
        nonlocal lost
        while True:
            yield env.timeout(luck.expovariate(1 / 16))
            job = {"place": place, "output": output, "repair": usual_repair, "since": env.now}
            broken.append((job, usual_repair * luck.lognormvariate(0, 0.3), done := env.event()))
            calls.put(1)
            lost += output * (WEEK - env.now)
            yield done
            lost -= output * (WEEK - env.now)

    def crew(place):
        while True:
            yield calls.get(1)
            candidates = [
                {
                    "walk": abs(job["place"] - place) / SPEED,
                    "repair": job["repair"],
                    "output": job["output"],
                    "waited": env.now - job["since"],
                }
                for job, _, _ in broken
            ]
            index = choose(candidates, {"hours_left": WEEK - env.now}, now=env.now)
            job, repair, done = broken.pop(index)
            yield env.timeout(candidates[index]["walk"] + repair)
            place = job["place"]
            done.succeed()

    for _ in range(machines):
        traits = plant.uniform(0, 8), plant.uniform(1, 5), plant.uniform(0.5, 3)
        env.process(machine(*traits, random.Random(plant.random())))
    for place in (2, 6):
        env.process(crew(place))
    env.run(WEEK)
    return -lost


def first_come(candidates, context):
    return 0


def highest_output(candidates, context):
    return max(range(len(candidates)), key=lambda i: candidates[i]["output"])
