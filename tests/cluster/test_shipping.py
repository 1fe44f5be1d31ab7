"""Which of the driver's modules are uploaded to a cluster."""

import sys
from importlib.util import find_spec, module_from_spec

from rl_platform.cluster.shipping import code_roots, user_modules

FILES = {
    "my_env/__init__.py": "",
    "my_script.py": "",
    "built_here/__init__.py": "",
    "built_here/inner/libsolver.so.3": "",
    "from_a_wheel/__init__.py": "",
    "from_a_wheel-1.0.dist-info/RECORD": "from_a_wheel/__init__.py,,\nlone_module.py,,\n",
    "lone_module.py": "",
}


def test_only_the_users_own_pure_python_is_uploaded(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    for name in ("my_env", "my_script", "built_here", "from_a_wheel", "lone_module"):
        monkeypatch.setitem(sys.modules, name, module_from_spec(find_spec(name)))
    uploaded = [path for path in user_modules() if path.startswith(str(tmp_path))]
    assert uploaded == [str(tmp_path / "my_env"), str(tmp_path / "my_script.py")]
    assert str(tmp_path) in code_roots()  # where workers still look for the rest
