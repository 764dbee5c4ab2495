"""How a surface reflects: the diffuse and specular lobes of Burley's principled model (2012, 2015)."""

import math

from simgap.simulate.render.vectors import Vector, add, dot, inlined, on_sphere, scale, unit


@inlined
def fresnel(cosine: float, refraction: float) -> float:
    inside = math.sqrt(max(0.0, 1 - (1 - cosine * cosine) / (refraction * refraction)))
    across = (cosine - refraction * inside) / (cosine + refraction * inside + 1e-12)
    along = (inside - refraction * cosine) / (inside + refraction * cosine + 1e-12)
    return (across * across + along * along) / 2


@inlined
def _unmasked(cosine: float, width: float) -> float:
    """Smith's share of the facets that are visible, for the GGX distribution."""
    return 2 * cosine / (cosine + math.sqrt(width * width + (1 - width * width) * cosine * cosine))


@inlined
def diffuse_factor(
    normal: Vector, view: Vector, toward: Vector, roughness: float, refraction: float
) -> float:
    """The diffuse reflection as a multiple of Lambert's."""
    if refraction == 1:
        return 1.0
    grazing_in, grazing_out = (1 - dot(normal, toward)) ** 5, (1 - dot(normal, view)) ** 5
    back = roughness * (1 + dot(view, toward))
    returned = back * (grazing_in + grazing_out + grazing_in * grazing_out * (back - 1))
    return (1 - grazing_in / 2) * (1 - grazing_out / 2) + returned


@inlined
def highlight(normal: Vector, view: Vector, toward: Vector, roughness: float, refraction: float) -> float:
    """The coat's reflection of a light, with the cosine at that light."""
    if refraction == 1:
        return 0.0
    width, halfway, facing = roughness * roughness, unit(add(view, toward, 1.0)), dot(normal, view)
    facets = width * width / (math.pi * (dot(normal, halfway) ** 2 * (width * width - 1) + 1) ** 2)
    visible = _unmasked(facing, width) * _unmasked(dot(normal, toward), width)
    return fresnel(dot(view, halfway), refraction) * facets * visible / (4 * facing + 1e-9)


@inlined
def diffuse_bounce(normal: Vector, first: float, second: float) -> Vector:
    """A direction drawn by its cosine, from two uniform numbers."""
    return unit(add(normal, _about(normal, on_sphere(1 - 2 * first, second)), 0.9999))


@inlined
def glossy_bounce(
    normal: Vector, view: Vector, roughness: float, refraction: float, first: float, second: float
) -> tuple[Vector, float]:
    """A direction off a visible facet (Dupuy and Benyoub, 2023), and its weight."""
    width = roughness * roughness
    stretched = unit(add(scale(view, width), normal, dot(view, normal) * (1 - width)))
    height = dot(stretched, normal)
    facet = add(stretched, _about(normal, on_sphere((1 - first) * (1 + height) - height, second)), 1.0)
    facet = unit(add(scale(facet, width), normal, dot(facet, normal) * (1 - width)))
    toward = add(scale(view, -1.0), facet, 2 * dot(view, facet))
    return toward, fresnel(dot(view, facet), refraction) * _unmasked(max(0.0, dot(normal, toward)), width)


@inlined
def _about(normal: Vector, local: Vector) -> Vector:
    """`local` in a frame whose third axis is the normal (Duff et al., 2017)."""
    x, y, z = normal
    sign = -1.0 if z < -0.3 else 1.0  # The frame jumps here, so keep it off walls.
    a = -1 / (sign + z)
    first, second = (1 + sign * x * x * a, sign * x * y * a, -sign * x), (x * y * a, sign + y * y * a, -y)
    return add(add(scale(normal, local[2]), first, local[0]), second, local[1])
