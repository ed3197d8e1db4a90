"""Constants that every package shares. Importing this module loads neither the parsers nor the engine."""

# Raised when a change of kernels or statistics would make new scores unlike those in a stored campaign.
ENGINE_VERSION = "1"

PRICES = ("open", "high", "low", "close")
BASE_FIELDS = (*PRICES, "volume")
BUILTIN_SETS = ("classic", "alpha158", "alpha360")
# Minimum constituents for a day's IC. A partial IC needs this many more than the pool has factors.
MIN_MEMBERS = 20
