"""Size limits, which ensure that any accepted scenario fits in memory and finishes."""

FILE_BYTES = 4_000_000  # of a file, or of a folder's tables together
VALUES = 400_000  # keys and values in a file, with YAML aliases expanded
NESTING = 12
WORKBOOK_BYTES = 20_000_000  # unpacked
SHEET_ROWS = 25_100
SHEET_CELLS = 1_000_000
TITLE_ROWS = 30  # in which a sheet's header must lie
NAME_LENGTH = 200

TERMINALS = 500
JUNCTIONS = 1_000
LINKS = 20_000
FLOWS = 1_000
TRAINS = 2_000
DEMAND_ROWS = 5_000
ORDERS = 20_000
MAINTENANCE_WINDOWS = 5_000
REPEATED_WINDOWS = 200_000  # with repeats expanded
LOOPS = 200  # on one link
SECTIONS = 5_000  # where any link has loops or a possession; a link without loops is one
SLOTS = 50  # at one terminal
STOCKS = 50  # at one terminal

HORIZON_DAYS = 1_000
WARM_UP_DAYS = 100
YEARS = range(1950, 2201)
MOVES = 100_000  # train capacities × places where a train comes free × flows
TRIPS = 1_000_000  # in an episode, were every train to repeat the quickest trip
WARM_UP_TRIPS = 100_000
LINK_USES = 5_000_000  # MOVES × single-track links

SMALLEST_FIGURE = 1e-6
LARGEST_FIGURE = 1e9
