"""Control of CityLearn districts."""
