"""The options of `mode=validate`."""

from pydantic import Field, field_validator

from hardpan.config.modes import ModeOptions
from hardpan.config.schema.sim import SOIL_MODELS
from hardpan.errors import nearest_choice
from hardpan.evaluation.options import Names, Paths


class ValidateOptions(ModeOptions):
    """Run blade and plate tests on the soil models, and plot them beside measurements."""

    example = "models=[basic,field,particles]"

    models: Names = Field(description="the soil models to test; particles take minutes")
    measurements: Paths | None = Field(description="CSV files of your own, in place of the shipped measurements")

    @field_validator("models")
    @classmethod
    def _are_known(cls, models: tuple[str, ...]) -> tuple[str, ...]:
        for name in models:
            if name not in SOIL_MODELS:
                raise ValueError(f"there is no soil model '{name}'. {nearest_choice(name, SOIL_MODELS)}")
        return tuple(dict.fromkeys(models))
