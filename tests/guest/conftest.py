from e2e.conftest import *  # noqa: F401, F403
