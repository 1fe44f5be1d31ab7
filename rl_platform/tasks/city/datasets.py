"""Opening a dataset, with its faults as messages for the user."""

from citylearn_env import DatasetError, load_dataset
from rl_platform.core.errors import as_user_error

explained = as_user_error(DatasetError)

open_dataset = explained(load_dataset)
