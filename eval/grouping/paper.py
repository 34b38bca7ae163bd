"""The paper's models, scenarios and published figures, shared by the reproductions."""

import coldrank as cr
from coldrank.evaluation import splits
from eval import datasets
from eval.grouping.biclusters import biclusters

SCENARIOS = ("new item", "new user", "either new", "both new")
SWEEPS = {"biclusters": 400, "commons": 120}

# Perplexities (Tables 4 and 5) and accuracies in percent (Tables 9 and 10), by scenario.
PUBLISHED = {
    "biclusters": {
        "two-way": ((1.52, 1.54, 1.53, 1.70), (83, 83, 84, 84)),
        "poe": ((1.46, 1.47, 1.45, 1.70), (83, 84, 84, 79)),
        "user-groups": ((1.68, 1.57, 1.62, 1.83), (78, 83, 81, 75)),
        "item-groups": ((1.56, 1.69, 1.62, 1.81), (83, 78, 80, 79)),
        "checkerboard": ((1.55, 1.57, 1.54, 1.52), (82, 80, 82, 81)),
        "user-groups-variational": ((7.03, 2.07, 3.45, 9.27), (76, 81, 79, 75)),
        "item-groups-variational": ((1.86, 5.99, 3.08, 6.90), (81, 77, 79, 78)),
        "user-frequency": ((2.02, 5.65, 3.25, 4.99), (45, 50, 47, 52)),
        "item-frequency": ((5.29, 2.01, 3.21, 5.92), (50, 49, 49, 50)),
        "frequency-poe": (None, (50, 50, 50, 52)),
        "majority": (None, (50, 50, 50, 48)),
    },
    "commons": {
        "two-way": ((1.37, 1.40, 1.38, 1.62), (95, 95, 95, 86)),
        "poe": ((1.19, 1.22, 1.20, 1.45), (97, 94, 96, 93)),
        "user-groups": ((1.47, 1.34, 1.41, 1.64), (89, 96, 92, 83)),
        "item-groups": ((1.34, 1.54, 1.43, 1.68), (97, 86, 91, 87)),
        "user-frequency": ((2.00, 5.68, 3.32, 4.78), (54, 50, 52, 52)),
        "item-frequency": ((5.36, 1.76, 3.12, 5.85), (66, 71, 68, 64)),
        "frequency-poe": (None, (66, 64, 65, 64)),
        "majority": (None, (54, 52, 53, 55)),
    },
}


def paper_model(name, data, user_groups, item_groups):
    """A model with whichever of the paper's settings it has."""
    wanted = {
        "priors": "paper",
        "sweeps": SWEEPS[data],
        "smoothing": 0,
        "user_groups": user_groups,
        "item_groups": item_groups,
        "groups": user_groups if name.startswith("user") else item_groups,
    }
    model = cr.model(name)
    return model.but(**{key: value for key, value in wanted.items() if key in model.settings})


def bicluster_splits(count, given=3):
    return [
        splits.cold_start(biclusters(seed), given, new_users=10, new_items=15, seed=seed)
        for seed in range(count)
    ]


def commons_splits(folder, count):
    data = datasets.ratings("commons-1997", folder)
    return [splits.cold_start(data, 3, new_users=35, new_items=65, seed=n) for n in range(count)]
