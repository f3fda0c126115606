"""The rules that place new rows. Each holds what it needs from the fit, and none sees labels."""

from isodask.models.rules.base import Rule
from isodask.models.rules.linear import Linear
from isodask.models.rules.local import Along, Barycentric, Diffusion, Heat, Medoid, Supervised
from isodask.models.rules.scaling import Direct, Geodesic, LeastStress

_ALL: tuple[type[Rule], ...] = (
    Linear,
    Direct,
    LeastStress,
    Geodesic,
    Along,
    Barycentric,
    Supervised,
    Medoid,
    Heat,
    Diffusion,
)
RULES = {rule.name: rule for rule in _ALL}
