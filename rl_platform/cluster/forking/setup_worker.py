"""Ray runs this in place of its own `setup_worker.py`, which takes half a second to import Ray.

A forked worker needs only its variables set. Any other is left to Ray's script.
"""

import argparse
import importlib.util
import json
import os
import shlex
import sys
from pathlib import Path
from typing import Any


def is_plain_fork(context: dict[str, Any]) -> bool:
    return (
        {key for key, value in context.items() if value} == {"env_vars", "py_executable"}
        and str(Path(__file__).with_name("client.py")) in shlex.split(context["py_executable"])
        and not any("$" in value for value in context["env_vars"].values())  # Ray expands these
    )


def main() -> None:
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--serialized-runtime-env-context", type=json.loads, default={})
    parser.add_argument("--language")
    known, arguments = parser.parse_known_args()
    if is_plain_fork(context := known.serialized_runtime_env_context):
        command = [*shlex.split(context["py_executable"]), *arguments]
        os.execve(command[0], command, os.environ | context["env_vars"])
    ray: Any = importlib.util.find_spec("ray")
    script = Path(ray.origin).parent / "_private" / "workers" / "setup_worker.py"
    os.execv(sys.executable, [sys.executable, str(script), *sys.argv[1:]])


if __name__ == "__main__":
    main()
