from . import geography as geography
from .bands import band as band
from .comparing import mismatches as mismatches
from .errors import DataWarning as DataWarning
from .errors import InputError as InputError
from .frame import Frame as Frame
from .raking import rake as rake
from .recoding import recode as recode
