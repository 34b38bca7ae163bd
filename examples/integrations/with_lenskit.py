"""A coldrank model as the scorer of a LensKit pipeline."""

from films import ratings, show
from lenskit import recommend, topn_pipeline
from lenskit.data import ItemList, from_interactions_df

from coldrank.integrations.lenskit import ColdrankScorer

pipeline = topn_pipeline(ColdrankScorer(model="item-cf"))
pipeline.train(from_interactions_df(ratings, user_col="userId", item_col="movieId"))
show("For user 1", recommend(pipeline, 1, n=10).ids())
show("For a visitor", recommend(pipeline, ItemList([1, 364, 588]), n=10).ids())
