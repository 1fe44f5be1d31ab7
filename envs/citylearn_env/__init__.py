"""CityLearn districts: a fast engine and the citylearn package behind one interface."""

from citylearn_env.baselines import BASELINES, Baselines
from citylearn_env.dataset import Dataset, load_dataset
from citylearn_env.districts import Districts
from citylearn_env.download import fetch_datasets
from citylearn_env.errors import DatasetError
from citylearn_env.gym_env import CityLearnVecEnv
from citylearn_env.importer import import_meters
from citylearn_env.metrics import measure
from citylearn_env.parallel_env import CityLearnParallelEnv
from citylearn_env.rollout import Act, MakeAct, Rollout, play
from citylearn_env.settings import DistrictSettings, Limits, RewardSettings, Split
from citylearn_env.tariff import Tariff

__all__ = [
    "BASELINES",
    "Act",
    "Baselines",
    "CityLearnParallelEnv",
    "CityLearnVecEnv",
    "Dataset",
    "DatasetError",
    "DistrictSettings",
    "Districts",
    "Limits",
    "MakeAct",
    "RewardSettings",
    "Rollout",
    "Split",
    "Tariff",
    "fetch_datasets",
    "import_meters",
    "load_dataset",
    "measure",
    "play",
]
