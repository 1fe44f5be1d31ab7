"""CityLearn districts: a fast engine and the citylearn package behind one interface."""

from citylearn_env.controllers.baselines import BASELINES, Baselines
from citylearn_env.data.dataset import Dataset, load_dataset
from citylearn_env.data.download import fetch_datasets
from citylearn_env.environments.gym_env import CityLearnVecEnv
from citylearn_env.environments.parallel_env import CityLearnParallelEnv
from citylearn_env.errors import DatasetError
from citylearn_env.importer import import_meters
from citylearn_env.settings import DistrictSettings, Limits, RewardSettings, Split
from citylearn_env.simulation.districts import Districts
from citylearn_env.simulation.metrics import measure
from citylearn_env.simulation.rollout import Act, MakeAct, Rollout, play
from citylearn_env.tariffs.tariff import Tariff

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
