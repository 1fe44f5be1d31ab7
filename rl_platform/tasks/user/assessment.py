"""Scores a policy on a user's environment, beside random actions on the same episodes."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from statistics import fmean

from rl_platform.core.intervals import Estimate, estimate
from rl_platform.experience.envs import Envs
from rl_platform.experience.episodes import USUAL_LONGEST_EPISODE, play, random_actions
from rl_platform.experience.fragment import Episode, cost_per_step
from rl_platform.experience.rules import Rule
from rl_platform.policies.policy import Policy
from rl_platform.reports.tables import Table
from rl_platform.tasks.base import Assessment
from rl_platform.tasks.baselines import Comparison
from rl_platform.tasks.user.seed_check import SeedCheck, check_seeds

FEWEST_RANDOM_EPISODES = 20
RANDOM_LENGTH_RATIO = 10  # with no limit given, random episodes may be this much longer


@dataclass(frozen=True)
class Assessor:
    label: str
    make_envs: Callable[[int], Envs]
    side_by_side: int
    max_steps: int | None  # where episodes are cut off
    env_max_steps: int | None  # the limit that training has too
    cost_limit: float | None
    is_as_trained: bool  # whether the environment has the settings that it had in training
    solved: float | None
    rules: Mapping[str, Rule]
    played: dict[tuple[Policy | str, range], list[Episode]]  # it adds the policy's and the rules'

    def assess(self, policy: Policy, seeds: range) -> Assessment:
        with ExitStack() as stack:
            envs = stack.enter_context(closing(self.make_envs(min(len(seeds), self.side_by_side))))
            check = check_seeds(envs, seeds)
            if check.has_duplicates and not check.repeatable and envs.count > 1:
                # All instances would repeat the same episodes, so use only one.
                envs = stack.enter_context(closing(self.make_envs(1)))
            policy.seed(seeds.start)
            learned = play(envs, policy.joint_step, seeds, self.max_steps)
            random = self._play_randomly(envs, seeds, learned)
            rules = {
                name: play(envs, rule.acting_in(envs), seeds, self.max_steps)
                for name, rule in self.rules.items()
            }
        self.played.update({(k, seeds): v for k, v in rules.items()} | {(policy, seeds): learned})
        assessment = self._report(policy, learned, random, rules, check, seeds.start)
        assessment = assessment.with_baselines({k: _compare(learned, v) for k, v in rules.items()})
        if self._is_within_limit(learned) and not self._is_within_limit(random):
            assessment.figures["verdict"] = None  # random actions gain by breaking the limit
            return assessment
        return assessment.with_verdict(_compare(learned, random))

    def _play_randomly(self, envs: Envs, seeds: range, learned: list[Episode]) -> list[Episode]:
        """Play random actions on a few seeds, and on the rest unless the policy is far ahead."""
        act, limit = random_actions(envs.spaces, seeds.start), self._random_limit(learned)
        random = play(envs, act, seeds[:FEWEST_RANDOM_EPISODES], limit)
        gain = _compare(learned, random).gain
        if gain.mean <= 2 * (gain.margin or 0):
            random += play(envs, act, seeds[FEWEST_RANDOM_EPISODES:], limit)
        return random

    def _random_limit(self, learned: list[Episode]) -> int:
        """The step limit for random episodes, which may never end by themselves."""
        longest = int(max(_column(learned, "length")))
        return self.max_steps or max(USUAL_LONGEST_EPISODE, RANDOM_LENGTH_RATIO * longest)

    def _is_within_limit(self, episodes: list[Episode]) -> bool:
        return self.cost_limit is None or cost_per_step(episodes) <= self.cost_limit

    def _report(
        self,
        policy: Policy,
        learned: list[Episode],
        random: list[Episode],
        rules: Mapping[str, list[Episode]],
        check: SeedCheck,
        seed: int,
    ) -> Assessment:
        outcomes = len({(episode["return"], episode["length"]) for episode in learned})
        # If the check saw only the episodes' first steps, the returns must repeat as well.
        are_few = check.has_duplicates and (
            check.ended or policy.sampled or 2 * outcomes <= len(learned)
        )
        is_one_episode = are_few and check.repeatable and check.distinct == outcomes == 1
        title, caveat = self._describe(check, are_few, is_one_episode, seed)
        notes = [caveat, *self._cut_off_notes(learned, random)]
        if self.solved is not None:
            notes.insert(0, f"It counts as solved at {self.solved:g}.")
        learned = learned[:1] if is_one_episode else learned
        has_cost = "constraint_cost" in learned[0]
        per_agent = "" if policy.spaces.names is None else " per agent"
        columns = ["policy", "episodes", f"return{per_agent}", "length"]
        table = Table(
            f"{self.label}: {title}",
            columns + ["cost per step"] * has_cost,
            [
                _row("learned", learned, not is_one_episode),
                *(_row(k, v[: len(learned)], not is_one_episode) for k, v in rules.items()),
                _row("random", random, not is_one_episode),
            ],
            [note for note in notes if note],
        )
        returns = _column(learned, "return")
        score = estimate(returns)
        figures = {
            "return_mean": score.mean,
            "return_margin": score.margin,
            "return_min": min(returns),
            "return_max": max(returns),
            "length_mean": fmean(_column(learned, "length")),
            "random_return_mean": fmean(_column(random, "return")),
            **({"cost_per_step": cost_per_step(learned)} if has_cost else {}),
            "episodes": len(learned),
            "seed": seed,
            "unseen": caveat is None,
            "sampled": policy.sampled,
        }
        return Assessment(table, figures)

    def _describe(
        self, check: SeedCheck, are_few: bool, is_one_episode: bool, seed: int
    ) -> tuple[str, str | None]:
        """A title that describes the episodes, and a caveat if training may have seen them."""
        trained_on = ", the one trained on" if self.is_as_trained else ""
        if is_one_episode:
            return (
                f"one episode{trained_on}",
                "Every seed gives the same episode, so this says nothing of any other.",
            )
        if not check.repeatable:
            return (
                "episodes that no seed repeats, with 95% intervals",
                "This environment ignores its seed, so evaluations may differ, and training may "
                "have met these episodes. Draw its random numbers from self.np_random.",
            )
        if are_few and check.distinct == 1:
            return (
                f"one scenario{trained_on}, with 95% intervals",
                "Under the same actions, every seed tried gave the same episode.",
            )
        if are_few:
            return (
                f"episodes from seed {seed}, with 95% intervals",
                f"Under the same actions {check.seeds} seeds gave {check.distinct} distinct "
                "episodes, so training has probably met these too.",
            )
        return f"unseen episodes from seed {seed}, with 95% intervals", None

    def _cut_off_notes(self, learned: list[Episode], random: list[Episode]) -> list[str]:
        limit = self._random_limit(learned)
        if limit == self.env_max_steps:
            return []
        if max(_column(learned, "length")) == limit:
            return [f"Episodes were cut off at evaluation.max_steps, {limit:,} steps."]
        if max(_column(random, "length")) == limit:
            return [f"Episodes of random actions were cut off at {limit:,} steps."]
        return []


def _compare(learned: list[Episode], baseline: list[Episode]) -> Comparison:
    returns = _column(learned[: len(baseline)], "return")
    return Comparison.paired(returns, _column(baseline, "return"))


def _row(name: str, episodes: list[Episode], with_interval: bool) -> list[str]:
    score, length = estimate(_column(episodes, "return")), fmean(_column(episodes, "length"))
    score = score if with_interval else Estimate(score.mean, None)
    cost = [f"{cost_per_step(episodes):.4g}"] if "constraint_cost" in episodes[0] else []
    return [name, f"{len(episodes):,}", f"{score:,.2f}", f"{length:,.1f}", *cost]


def _column(episodes: list[Episode], key: str) -> list[float]:
    return [episode[key] for episode in episodes]
