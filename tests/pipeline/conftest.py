from importlib.util import find_spec

# TFX has no wheels for some platforms.
collect_ignore_glob = [] if find_spec("tfx") else ["test_*.py"]
