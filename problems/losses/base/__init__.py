"""The interface of a loss. Start with `function`, which has the four methods that each must write.

`rows`, `duality`, `regularity` and `presentation` add methods with defaults. The other files hold
what some of the library's losses share.
"""

from problems.losses.base.duality import Duality
from problems.losses.base.presentation import Presentation
from problems.losses.base.regularity import Regularity


class Loss(Duality, Regularity, Presentation):
    """A convex function of the linear predictor eta that is never negative.

    A subclass writes `expression`, `value`, `residual` and `curvature`.
    """
