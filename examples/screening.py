"""Screen six factors of a reaction in 17 runs, with 27 candidate terms, and choose where to run it next.

The yields are simulated, so that what the ensemble finds can be set beside the truth.

    fitq up &
    python examples/screening.py
"""

from itertools import product

import numpy as np

import fitq

# Each factor's centre and half range, in natural units.
FACTORS = {
    "temperature": (150, 20),
    "pressure": (4, 1),
    "catalyst": (0.5, 0.25),
    "time": (60, 15),
    "stirring": (400, 100),
    "ph": (7, 0.5),
}
NOISE_SD = 0.5


def definitive_screening():
    """In coded units: six columns of a conference matrix, their mirror image, and a centre run."""
    conference = np.zeros((8, 8))
    conference[0, 1:], conference[1:, 0] = 1, -1
    conference[1:, 1:] = [np.roll([0, 1, 1, -1, 1, -1, -1], shift) for shift in range(7)]
    return np.vstack([conference, -conference, np.zeros(8)])[:, : len(FACTORS)]


def true_yield(coded):
    temperature, pressure, catalyst = coded.T[:3]
    return 70 + 4 * temperature - 3 * pressure + 2 * catalyst + 2.5 * temperature * pressure - 3 * catalyst**2


def natural(coded):
    return {name: center + half * x for (name, (center, half)), x in zip(FACTORS.items(), coded.T, strict=True)}


def main():
    design = definitive_screening()
    yields = true_yield(design) + np.random.default_rng(1).normal(0, NOISE_SD, len(design))
    model = {"kind": "svem", "terms": "quadratic", "test": {"permutations": 199}}
    fit = fitq.fit(natural(design) | {"yield": yields}, response="yield", model=model, seed=1)

    print(f"Whole-model p-value: {fit.summary['p_value']:.3f}")
    print("True terms: temperature, pressure, catalyst, temperature:pressure, catalyst^2")
    print(f"\n{'Term':<24}{'Estimate':>10}{'sd':>10}{'Selected':>10}")
    for row in sorted(fit.result["coefficients"][1:], key=lambda row: -row["selected"])[:8]:
        print(f"{row['term']:<24}{row['estimate']:>10.4g}{row['sd']:>10.2g}{row['selected']:>10.0%}")

    candidates = np.array(list(product((-1, -0.5, 0, 0.5, 1), repeat=len(FACTORS))))
    settings = natural(candidates)
    found = fit.predict(settings, interval="prediction")
    best, truth = np.argmax(found["mean"]), true_yield(candidates)
    print("\nBest predicted run:", ", ".join(f"{name} {values[best]:g}" for name, values in settings.items()))
    print(f"Yield {found['mean'][best]:.1f}, 95% interval {found['lower'][best]:.1f} to {found['upper'][best]:.1f}")
    print(f"True mean there {truth[best]:.1f}, and at the best candidate {truth.max():.1f}")


if __name__ == "__main__":
    main()
