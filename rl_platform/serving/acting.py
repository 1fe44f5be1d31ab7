"""`POST /act`: answers a batch of requests with one forward pass."""

from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from rl_platform.core.errors import TooLargeError, UserError, suggest
from rl_platform.policies.policy import Policy
from rl_platform.policies.requests import Request
from rl_platform.serving.json_spaces import from_json, is_batch, numbers
from rl_platform.serving.messages import Answer, answer, read_request, refusal

_FIELDS = ("observation", "mask", "state")
_MOST_ROWS = 1024
_MOST_VALUES = 2**24  # in one forward pass, counted after one-hot encoding


class _Row(NamedTuple):
    """One observation of a request, with its mask and recurrent state."""

    field: str
    request: Request
    state: np.ndarray | None


class _ParsedRequest(NamedTuple):
    rows: list[_Row]
    is_batch: bool


class Acting:
    def __init__(self, policy: Policy, version: str) -> None:
        self.policy, self.spaces, self.version = policy, policy.spaces, version
        values = self.spaces.agents * int(np.prod(self.spaces.observation_shape))
        self.most_rows = min(_MOST_ROWS, max(1, _MOST_VALUES // values))
        self._observation_space = policy.observation_space
        self._agents = {str(name): n for n, name in enumerate(self.spaces.names or ())}
        self._choice_starts = np.array([0, *accumulate(self.spaces.choices)][:-1], int)

    def answers(self, bodies: list[bytes]) -> list[Answer]:
        """An answer for each request. A bad one gets an error, and doesn't affect the others."""
        answers: dict[int, Answer] = {}
        waiting: dict[int, _ParsedRequest] = {}
        for place, body in enumerate(bodies):
            try:
                waiting[place] = self._read(read_request(body, _FIELDS))
            except UserError as error:
                answers[place] = refusal(self.version, error)
            rows = sum(len(parsed.rows) for parsed in waiting.values())
            if rows >= self.most_rows or (rows and place == len(bodies) - 1):
                answers.update(zip(waiting, self._answer([*waiting.values()]), strict=True))
                waiting = {}
        return [answers[place] for place in range(len(bodies))]

    def _read(self, request: dict[str, Any]) -> _ParsedRequest:
        observation, mask, state = map(request.get, _FIELDS)
        if observation is None:
            raise UserError("observation: is missing. Send one, or a list of them.")
        if state is not None and not self.policy.spec.has_memory:
            raise UserError("state: this policy has no memory. Send none.")
        if not is_batch(self._observation_space, observation):
            return _ParsedRequest(
                [self._row("", observation, mask, *_each(state, 1, "state"))], False
            )
        if (count := len(observation)) > self.most_rows:
            raise TooLargeError(
                f"observation: a batch of {count:,} is over the limit of {self.most_rows:,}."
            )
        rows = zip(
            observation, _each(mask, count, "mask"), _each(state, count, "state"), strict=True
        )
        return _ParsedRequest([self._row(f"[{n}]", *row) for n, row in enumerate(rows)], True)

    def _row(self, index: str, observation: Any, mask: Any, state: Any) -> _Row:
        field, mask_field, names = f"observation{index}", f"mask{index}", self.spaces.names
        if names is None:
            observation = from_json(self._observation_space, observation, field)
            mask = self._mask(0, mask, mask_field)
        else:
            observation = {
                names[agent]: from_json(self.spaces.observations[agent], value, place)
                for agent, value, place in self._by_agent(observation, field)
            }
            mask = {
                names[agent]: self._mask(agent, value, place)
                for agent, value, place in (self._by_agent(mask, mask_field) if mask else ())
            }
        try:
            request = Request(self.spaces, observation, mask)
        except UserError as error:  # the observation has already been checked
            raise UserError(f"{mask_field}: {error}") from error
        initial = self.policy.initial_state()
        if initial is not None and state is not None:
            initial[0] = numbers(state, initial.shape[1:], f"state{index}")
        return _Row(field, request, initial)

    def _by_agent(self, value: Any, field: str) -> Iterator[tuple[int, Any, str]]:
        if not (isinstance(value, dict) and value):
            raise UserError(f"{field}: should be an object by agent: {list(self._agents)}.")
        for name, part in value.items():
            if name not in self._agents:
                raise UserError(f"{field}: {name!r:.60} is no agent. {suggest(name, self._agents)}")
            yield self._agents[name], part, f"{field}.{name}"

    def _mask(self, agent: int, mask: Any, field: str) -> np.ndarray | None:
        if mask is None:
            return None
        if self.spaces.full_mask is None:
            raise UserError(f"{field}: this policy was trained without action masks. Send none.")
        return self.spaces.mask_readers[agent].read(mask, field, strict=True)

    def _answer(self, requests: list[_ParsedRequest]) -> Iterator[Answer]:
        rows = [row for parsed in requests for row in parsed.rows]
        actions, states = self.policy.joint_step(
            np.concatenate([row.request.observation for row in rows]),
            _joined([row.request.mask for row in rows]),
            _joined([row.state for row in rows]),
        )
        start = 0
        for parsed in requests:
            own = slice(start, start := start + len(parsed.rows))
            try:
                content = self._content(
                    parsed, actions[own], states if states is None else states[own]
                )
                yield answer(self.version, content)
            except UserError as error:
                yield refusal(self.version, error)

    def _content(
        self, parsed: _ParsedRequest, actions: np.ndarray, states: np.ndarray | None
    ) -> dict[str, Any]:
        chosen, next_states = [], []
        for n, row in enumerate(parsed.rows):
            action, state = actions[n : n + 1], None if states is None else states[n : n + 1]
            if not self._is_valid(action, row.request.mask, state):
                raise UserError(f"{row.field}: is too far from all that the policy was trained on.")
            chosen.append(row.request.answer(action))
            next_states.append(row.request.next_state(state))
        content = {"action": chosen if parsed.is_batch else chosen[0]}
        return content if states is None else content | {"state": _joined(next_states)}

    def _is_valid(
        self, action: np.ndarray, mask: np.ndarray | None, state: np.ndarray | None
    ) -> bool:
        """Huge observations can overflow in the network, or give logits that defeat the mask."""
        if not np.isfinite(action).all() or not (state is None or np.isfinite(state).all()):
            return False
        if mask is None:
            return True
        options = action[..., : len(self._choice_starts)].astype(int) + self._choice_starts
        return bool(np.take_along_axis(mask, options, axis=-1).all())


def _each(value: Any, count: int, field: str) -> list[Any]:
    if value is None:
        return [None] * count
    if not isinstance(value, list) or len(value) != count:
        raise UserError(f"{field}: should be a list of {count}, one for each observation.")
    return value


def _joined(arrays: list[Any]) -> np.ndarray | None:
    return None if arrays[0] is None else np.concatenate(arrays)
