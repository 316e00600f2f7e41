"""The colours that the frames and the 3-D viewer share."""

PAPER = "#ffffff"
SKY = "#eef3f8"
INK = "#1f2933"
MUTED = "#5f6b7a"
RULE = "#d9dee5"

PAINT = "#f2b01e"
PAINT_SHADE = "#d18f0b"
STEEL = "#39424c"
STEEL_LIGHT = "#6b7683"
CHROME = "#cfd6de"
RUBBER = "#22272d"
GLASS = "#b9d9ec"
BUCKET = "#2b3a55"
BUCKET_SIDE = "#b4bfcf"

SOIL = "#c9a77c"
SOIL_TO_DIG = "#ab8253"
SOIL_REMOVED = "#efe4d3"
OFF_MAP = "#e3d2b8"
SOIL_DEEP = "#33230f"
SOIL_LINE = "#5c4326"
LOAD = "#7a4e22"
SOIL_LOOSE = "#8f6636"
STRATA = ("#6f4722", "#b5803f")  # of particles, by the layer that they began in

# From Okabe and Ito's palette, whose colours stay apart under colour blindness.
TARGET = "#0072b2"
FORCE = "#d55e00"
VELOCITY = "#8e44ad"
WEDGE = "#e69f00"
GOOD = "#007a59"
BAD = "#c0341d"
CURVES = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7")


def rgb(colour: str) -> tuple[int, int, int]:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return red, green, blue
