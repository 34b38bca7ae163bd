"""implicit's ALS and two functions of our own, judged beside a built-in model."""

from collections import Counter

from films import data

from coldrank.evaluation import compare, splits
from coldrank.integrations.function import IdFunction, MatrixFunction
from coldrank.integrations.implicit import ImplicitALS


def liked_together(likes):
    pairs = likes.T @ likes
    return lambda histories: histories @ pairs


def most_rated(train):
    counts = Counter(train.columns()["item"].tolist())
    return lambda query, items: [counts[item] for item in items]


models = [ImplicitALS(factors=16), MatrixFunction(liked_together), IdFunction(most_rated), "bm25"]
print(compare(models, splits.unseen_users(data, 3), ["nDCG@10"]))
