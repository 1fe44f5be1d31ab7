import json

import jsonschema
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.spaces import Box, Discrete, MultiDiscrete
from openapi_spec_validator import validate

from rl_platform import load_policy
from rl_platform.serving.openapi import describe
from rl_platform.serving.source import Source
from served import RELEASED_RUNS, as_json, ask, plain, service_for
from tiny_envs import SPACES

KINDS = [kind for kind in SPACES if kind not in ("text", "sequence")]
PAIR = Box(-1, 1, (2,))


def assert_close(found, expected):
    if isinstance(expected, dict):
        assert found.keys() == expected.keys()
        found, expected = [found[key] for key in expected], list(expected.values())
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_close(*pair)
    else:
        assert type(found) is type(expected)
        assert found == pytest.approx(expected, rel=1e-4, abs=1e-5)


def ask_as_described(service, **fields):
    """The request and its answer must both fit the OpenAPI description."""
    status, answer = ask(service, **fields)
    assert status == 200, answer
    post = describe(service)["paths"]["/act"]["post"]
    for value, part in ((plain(fields), post["requestBody"]), (answer, post["responses"]["200"])):
        jsonschema.Draft202012Validator(part["content"]["application/json"]["schema"]).validate(
            value
        )
    return answer


@pytest.mark.parametrize("kind", KINDS)
def test_every_space_is_answered_as_the_policy_would_singly_and_in_a_batch(kind):
    space = SPACES[kind]()
    service = service_for([space], [space])
    space.seed(0)
    batch = [space.sample() for _ in range(2)]  # as long as a Tuple is
    expected = [plain(service.acting.policy.act(each)) for each in batch]
    assert_close(ask_as_described(service, observation=batch[0])["action"], expected[0])
    assert_close(ask_as_described(service, observation=batch)["action"], expected)


@pytest.mark.parametrize("run", sorted(RELEASED_RUNS.iterdir()), ids=lambda run: run.name)
def test_every_algorithms_run_is_answered_as_load_policy_would(run):
    policy, service = load_policy(run), Source(str(run / "policy.safetensors")).load()
    space = policy.observation_space
    space.seed(0)
    batch = [space.sample() for _ in range(3)]
    mask = [0] + [1] * (policy.spaces.choices[0] - 1) if policy.spaces.has_masks else None
    masks = {"mask": [mask] * 3} if mask else {}
    answer = ask_as_described(service, observation=batch, **masks)
    assert_close(answer["action"], [plain(policy.act(each, mask)) for each in batch])
    assert answer["version"] == service.version


def test_the_state_goes_to_and_fro_and_null_starts_an_episode():
    service = service_for([PAIR], [PAIR], {"memory": "gru"})
    policy, seen = service.acting.policy, [0.5, -0.5]
    first, state = policy.step(seen)
    second, _ = policy.step(seen, state)
    assert not np.allclose(first, second, atol=1e-3)
    answer = ask_as_described(service, observation=seen)
    assert_close(answer["state"], state.tolist())
    assert_close(ask(service, observation=seen, state=answer["state"])[1]["action"], plain(second))
    both = ask_as_described(service, observation=[seen, seen], state=[*answer["state"], None])
    assert_close(both["action"], plain([second, first]))
    assert (
        "state: should have shape [1, 8]" in ask(service, observation=seen, state=[[0]])[1]["error"]
    )
    validate(describe(service))


def test_agents_may_differ_be_absent_and_be_named_by_number():
    service = service_for(
        [PAIR, Discrete(3)], [Discrete(2), Discrete(4)], names=(0, 7), has_masks=True
    )
    seen, masks = {0: [0, 1], 7: 2}, {0: [1, 0], 7: [0, 0, 1, 0]}
    answer = ask_as_described(service, observation=[seen, {7: 0}], mask=[masks, {7: [0, 0, 0, 1]}])
    assert answer["action"] == [{"0": 0, "7": 2}, {"7": 3}]
    assert "observation: '8' is no agent" in ask(service, observation={8: 1})[1]["error"]
    assert "observation.7: should hold whole" in ask(service, observation={7: -1})[1]["error"]


def test_a_mask_may_come_in_parts_or_inside_the_observation():
    service = service_for([PAIR], [MultiDiscrete([2, 3])], has_masks=True)
    for mask in ([0, 1, 0, 0, 1], [[False, True], [False, False, True]]):
        assert ask(service, observation=[0, 0], mask=mask)[1]["action"] == [1, 2]
    assert "each part" in ask(service, observation=[0, 0], mask=[0, 0, 1, 1, 1])[1]["error"]
    holder = spaces.Dict(action_mask=Box(0, 1, (3,), np.int8), seen=PAIR)
    service = service_for([holder], [Discrete(3)], has_masks=True)
    for n, mask in enumerate(np.eye(3, dtype=bool)):
        assert ask(service, observation={"action_mask": mask, "seen": [0, 0]})[1]["action"] == n


def test_a_mask_may_have_gymnasiums_own_form():
    action = spaces.Dict(valve=PAIR, job=Discrete(3), bits=spaces.MultiBinary(2))
    service = service_for([PAIR], [action], has_masks=True)
    mask = {"valve": None, "job": [0, 1, 0], "bits": [1, 0]}
    answer = ask_as_described(service, observation=[0, 0], mask=mask)["action"]
    assert (answer["job"], answer["bits"]) == (1, [1, 0])
    refused = ask(service, observation=[0, 0], mask={"job": [0, 2, 0]})[1]["error"]
    assert refused.startswith("mask[job]: should hold 1 or true")


BAD = [
    ('{"observation": [0, 0', 400, "body: is not valid JSON"),
    ("[" * 100_000, 400, "body: is not valid JSON"),
    ("", 400, "body: is not valid JSON"),
    ("[0, 0]", 400, "body: should be a JSON object"),
    ('{"mask": [1, 1], "mask": [1, 0]}', 400, "'mask' is given twice"),
    ("{}", 422, "observation: is missing"),
    ('{"observations": [0, 0]}', 422, "Did you mean 'observation'?"),
    ('{"observation": [0, 0, 0]}', 422, "observation: should have shape [2], not [3]"),
    ('{"observation": []}', 422, "observation: should have shape"),
    (
        '{"observation": [[0, 0], [0]], "mask": [[1, 1], [1, 1]]}',
        422,
        "observation[1]: should have",
    ),
    ('{"observation": [0, NaN]}', 422, "observation: holds NaN"),
    ('{"observation": [0, 1e39]}', 422, "observation: holds NaN"),
    (f'{{"observation": [0, {10**400}]}}', 422, "observation: holds NaN"),
    ('{"observation": [0, null]}', 422, "observation: should hold numbers, not null"),
    ('{"observation": [0, "1"]}', 422, 'observation: should hold numbers, not "1"'),
    ('{"observation": [0, true]}', 422, "observation: should hold numbers, not true"),
    ('{"observation": [0, 0]}', 422, "mask: This policy needs a mask"),
    ('{"observation": [0, 0], "mask": [0, 0]}', 422, "mask: This policy needs a mask"),
    ('{"observation": [0, 0], "mask": [1]}', 422, "mask: should have shape [2]"),
    ('{"observation": [0, 0], "mask": [0, 0.5]}', 422, "mask: should hold 1 or true"),
    ('{"observation": [[0, 0]], "mask": [1, 1]}', 422, "mask: should be a list of 1"),
    ('{"observation": [0, 0], "state": [0]}', 422, "state: this policy has no memory"),
    (json.dumps({"observation": [[0, 0]] * 1025}), 413, "observation: a batch of 1,025"),
]


def test_a_bad_request_is_refused_by_field_and_spoils_no_other_in_its_batch():
    service = service_for([PAIR], [Discrete(2)], has_masks=True)
    good = [as_json({"observation": [0, 0], "mask": mask}) for mask in np.eye(2)]
    answers = service.act(
        [each for n, bad in enumerate(BAD) for each in (good[n % 2], bad[0].encode())]
    )
    for n, (_, status, complaint) in enumerate(BAD):
        assert json.loads(answers[2 * n].body) == {"action": n % 2, "version": "v"}
        assert complaint in json.loads(answers[2 * n + 1].body)["error"]
        assert answers[2 * n + 1].status == status


def test_a_huge_observation_never_gets_a_forbidden_action():
    service = service_for([PAIR], [Discrete(2)], has_masks=True)
    huge = [[x, y] for x in (-1e15, 1e15) for y in (-1e15, 1e15)]
    statuses = set()
    for seen in huge:
        for allowed, mask in enumerate(np.eye(2)):
            status, answer = ask(service, observation=seen, mask=mask)
            assert answer.get("action", allowed) == allowed
            statuses.add(status)
    assert statuses == {200, 422}


def test_requests_share_a_pass_but_no_pass_grows_without_bound():
    service, sizes = service_for([PAIR], [PAIR]), []
    service.acting.policy.network.register_forward_hook(lambda _, x, __: sizes.append(len(x[0])))
    answers = service.act([as_json({"observation": [[n / 9, 0]] * 600}) for n in range(3)])
    assert sizes == [1200, 600]
    for n, answer in enumerate(answers):
        assert_close(
            json.loads(answer.body)["action"][-1], plain(service.acting.policy.act([n / 9, 0]))
        )


def test_a_network_that_raises_fails_only_the_request_that_made_it():
    def refuse_negatives(_, inputs):
        assert (inputs[0] >= 0).all()

    service = service_for([PAIR], [PAIR])
    service.acting.policy.network.register_forward_pre_hook(refuse_negatives)
    answers = service.act([as_json({"observation": [x, 0]}) for x in (1, -1, 1)])
    assert [answer.status for answer in answers] == [200, 500, 200]
