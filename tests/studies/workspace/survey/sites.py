"""One site in every format: a tilted plane, and a design 0.8 m below it along a diagonal line."""

import numpy as np
import rasterio

from hardpan.config import load_config
from hardpan.studies.workspace.layout import lay_out_site, with_map_for

EAST, NORTH = 21_530_000.0, 6_782_000.0  # float32 steps by 2 m here
EPSG = 3875
FOOT = 1200 / 3937
ENDS = np.array([[20.0, 15.0], [44.0, 33.0]])  # 30 m apart
VOLUME = 30 * 0.8 * 1.4


def laid_out(*overrides):
    cfg = load_config(["mode=workspace", *overrides])
    settings = cfg.options.workspace
    cfg = with_map_for(cfg, settings.design)
    return cfg, settings, lay_out_site(cfg, settings)


def volume(site):
    return site.cell_area * float((site.ground - site.target).sum())


def line(ends=ENDS, unit=1):
    return f"workspace.line={((np.array(ends) + np.array([EAST, NORTH])) / unit).tolist()}".replace(" ", "")


def ground(east, north):
    """[m] at so many metres from the site's corner."""
    return 412 + 0.03 * east - 0.01 * north


def design(east, north):
    return ground(east, north) - 0.8


def raster(path, heights=ground, crs=EPSG, unit=1, turn=0, scale=1, offset=0, **options):
    placed = (
        rasterio.Affine.translation(35, 25) @ rasterio.Affine.rotation(turn) @ rasterio.Affine(0.5, 0, -40, 0, -0.5, 40)
    )
    values = (heights(*(placed @ np.meshgrid(np.arange(160) + 0.5, np.arange(160) + 0.5))) / unit - offset) / scale
    transform = rasterio.Affine.scale(1 / unit) @ rasterio.Affine.translation(EAST, NORTH) @ placed
    options = {"dtype": "float32", "nodata": -9999, "transform": transform} | options
    crs = f"EPSG:{crs}" if crs else None
    with rasterio.open(path, "w", width=160, height=160, count=1, crs=crs, **options) as file:
        file.write(np.nan_to_num(values.round() if scale != 1 else values, nan=options["nodata"] or -9999), 1)
        if scale != 1:
            file.scales, file.offsets = (scale,), (offset,)
    return path


def _mesh(heights, unit):
    east, north = (values.ravel() for values in np.meshgrid(np.arange(0.0, 72, 2), np.arange(0.0, 52, 2)))
    return np.column_stack([EAST + east, NORTH + north, heights(east, north)]) / unit


def landxml(path, heights=ground, crs=EPSG, unit=1, others=None, system="", encoding="iso-8859-1"):
    """Faces that touch a point without a height are invisible."""
    units = '<Metric linearUnit="meter"/>' if unit == 1 else '<Imperial linearUnit="USSurveyFoot"/>'
    text = f'<?xml version="1.0" encoding="{encoding}"?>\n<LandXML xmlns="http://www.landxml.org/schema/LandXML-1.2">'
    text += f"<Units>{units}</Units>" + (f'<CoordinateSystem epsgCode="{crs}" {system}/>' if crs else "") + "<Surfaces>"
    for name, surface in ({"Maasto ä": heights} | (others or {})).items():
        points = _mesh(surface, unit)
        text += f'<Surface name="{name}"><Definition surfType="TIN"><Pnts>\n'
        text += "".join(f'<P id="{3 * i + 5}">{n} {e} {np.nan_to_num(z)}</P>\n' for i, (e, n, z) in enumerate(points))
        text += "</Pnts><Faces>\n"
        for i in (i for i in range(len(points) - 36) if i % 36 < 35):
            for face in ([i, i + 1, i + 37], [i, i + 37, i + 36]):
                hidden = ' i="1"' if np.isnan(points[face]).any() else ""
                text += f"<F{hidden}>{' '.join(str(3 * corner + 5) for corner in face)}</F>\n"
        text += "</Faces></Definition></Surface>"
    path.write_text(text + "</Surfaces></LandXML>", encoding=encoding)
    return path


def points(path, heights=ground, header="P,N,E,Z,D", row="{i},{n},{e},{z},TOPO", unit=1, heights_in=1):
    """Points without a height are left out."""
    rows = [
        row.format(i=i, e=e, n=n, z=z / heights_in)
        for i, (e, n, z) in enumerate(_mesh(heights, unit).round(4))
        if z == z
    ]
    path.write_text("\n".join([header, *rows]))
    return path
