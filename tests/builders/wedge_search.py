"""The force law as published, minimised by trying failure angles."""

import numpy as np


def searched_force(
    *, depth, width, rake, slope, cohesion, adhesion, friction_angle, tool_friction_angle, unit_weight, surcharge
):
    """Horizontal force, vertical force and failure angle. Arguments broadcast."""
    given = (depth, width, rake, slope, cohesion, adhesion, friction_angle, tool_friction_angle, unit_weight, surcharge)
    d, w, rho, alpha, c, ca, phi, delta, gamma, q = (value[..., None] for value in np.broadcast_arrays(*given))

    def blade(beta):
        s = np.sin(rho + delta + beta + phi)
        n_gamma = (1 / np.tan(rho) + 1 / np.tan(beta)) * np.sin(alpha + beta + phi) / (2 * s)
        n_c = np.cos(phi) / (np.sin(beta) * s)
        n_a = -np.cos(rho + beta + phi) / (np.sin(rho) * s)
        n_q = np.sin(alpha + beta + phi) / s
        return w * (gamma * d**2 * n_gamma + c * d * n_c + ca * d * n_a) + q * n_q

    low, high = np.full_like(rho, 1e-9, dtype=float), np.pi - rho - delta - phi - 1e-9
    for _ in range(4):
        betas = low + (high - low) * np.linspace(0, 1, 101)
        best = blade(betas).argmin(axis=-1)[..., None]
        low, beta, high = (np.take_along_axis(betas, (best + shift).clip(0, 100), -1) for shift in (-1, 0, 1))
    p = blade(beta)
    forces = p * np.sin(rho + delta) + ca * d * w / np.tan(rho), p * np.cos(rho + delta) - ca * d * w, beta
    return tuple(value[..., 0] for value in forces)
