"""What commands do, and what would follow each response to an incident. Pure NumPy, learned in `fit`.

`attribution` learns each command's `effects`, and the `lookout` notices when one fails to come. `forecasting` adds
three things up: the healthy `routine`, the fault's `deviation` from it, and what history says of the `remedies`.
"""

from satwarden.foresight.columns import Columns, Record
from satwarden.foresight.effects import Effect, Effects
from satwarden.foresight.fitting import fit
from satwarden.foresight.forecasting import look_ahead
from satwarden.foresight.knowledge import Foresight
from satwarden.foresight.lookout import Lookout, Stretch

__all__ = ["Columns", "Effect", "Effects", "Foresight", "Lookout", "Record", "Stretch", "fit", "look_ahead"]
