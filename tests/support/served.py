"""Untrained policies for any spaces, and services asked without HTTP."""

import json
from pathlib import Path

import requests
import torch

from rl_platform.config.learning import NetworkSettings
from rl_platform.core.spaces import Spaces
from rl_platform.policies.policy import Policy
from rl_platform.policies.spec import PolicySpec
from rl_platform.serving.service import Service

TOKEN = "a-token-to-look-for"
RELEASED_RUNS = Path(__file__).parents[1] / "formats" / "0.1.0" / "runs"


def random_policy(observations, actions, network=None, **spaces_options):
    spaces = Spaces(tuple(observations), tuple(actions), **spaces_options)
    head = "gaussian" if spaces.continuous else "mixed" if spaces.box_size else "categorical"
    settings = NetworkSettings(**{"hidden": [8], "activation": "relu", **(network or {})})
    policy = Policy(PolicySpec(spaces=spaces, network=settings, head=head))
    generator = torch.Generator().manual_seed(0)
    for weights in policy.requires_grad_(False).parameters():
        weights.normal_(0, 0.5, generator=generator)
    return policy.eval()


def service_for(*arguments, **options):
    return Service("v", random_policy(*arguments, **options))


def as_json(value):
    return json.dumps(value, default=lambda array: array.tolist()).encode()


def plain(value):
    return json.loads(as_json(value))


def ask(service, route="act", **fields):
    body = as_json(fields)
    answer = service.act([body])[0] if route == "act" else service.plan(route, body)
    return answer.status, json.loads(answer.body)


def client(token=TOKEN):
    session = requests.Session()
    session.trust_env = False  # no proxies
    session.headers["Authorization"] = f"Bearer {token}"
    return session
