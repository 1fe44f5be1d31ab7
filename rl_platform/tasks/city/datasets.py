"""Opening, fetching and importing datasets, with their faults as messages for the user."""

from citylearn_env import DatasetError, fetch_datasets, import_meters, load_dataset
from rl_platform.core.errors import as_user_error

explained = as_user_error(DatasetError)

open_dataset = explained(load_dataset)
fetch = explained(fetch_datasets)
import_dataset = explained(import_meters)
