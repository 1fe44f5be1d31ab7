"""A group of learners on real Ray: it forms again after a loss, and resumes at another size."""

import psutil

from cluster_commands import QUICK, assert_metrics_are_continuous, record, rows, steps
from cluster_fixtures import cluster  # noqa: F401

DQN = (
    *("rlp", "train", "dqn-cartpole", "--minutes=30", "--actors=1", "--learners=2", *QUICK),
    *("algorithm.warm_up=50", "algorithm.samples_per_insert=1", "output.checkpoint_every_s=0.5"),
    "stop.target=null",
)


def test_a_lost_learner_is_replaced_and_one_learner_takes_over(cluster, tmp_path):  # noqa: F811
    run = tmp_path / "pair"
    with cluster.run(*DQN, "--out", run, folder=tmp_path) as training:
        training.wait_for(lambda: steps(run) > 200 and record(run)["steps"])
        learners = [each for name, each in cluster.actors(run).items() if "learner" in name]
        assert len(learners) == 2
        psutil.Process(learners[1]["pid"]).kill()
        training.wait_to_say("Restored the checkpoint")
        restored = steps(run)
        training.wait_for(lambda: steps(run) > restored + 200)
        training.press_ctrl_c()
        training.finish(130)

    before = rows(run)[-1]
    more = f"--steps={before['timesteps_total'] + 500}"
    with cluster.run("rlp", "resume", run, "--learners=1", more, folder=tmp_path) as resumed:
        resumed.finish(0)
    assert record(run)["state"] == "finished"
    assert rows(run)[-1]["updates_total"] > before["updates_total"]
    assert rows(run)[-1]["replay_fill"] >= before["replay_fill"]
    assert_metrics_are_continuous(run)
