"""Connected groups of documents, found in rounds so that no worker needs all links.

The rounds are the large-star and small-star steps of Kiveris et al., "Connected Components in
MapReduce and Beyond" (2014). Neither adds links, and together they turn every group into a star.
"""

from __future__ import annotations

import numpy as np

from transforms.corpus import DOC, Bucket, Corpus, PartitionedTable
from transforms.frames import pl

OTHER = "other"
GROUP = "group"


def connected_groups(corpus: Corpus, edges: PartitionedTable) -> PartitionedTable:
    """From links (`DOC`, `OTHER`) to a row (`DOC`, `GROUP`) for each linked document: its group's first."""
    if not corpus.fits_one_bucket(edges):
        edges = corpus.group(edges, DOC, _mirror)
    while not corpus.fits_one_bucket(edges):
        edges = corpus.group(corpus.group(edges, DOC, _large_star), DOC, _small_star)
        if not corpus.group(edges, DOC, _outside_a_star).rows:
            return corpus.group(edges, DOC, _star_centres)
    return corpus.group(edges, DOC, _components)


def _components(bucket: Bucket) -> pl.DataFrame:
    # The driver imports this module too, and has no use for Numba.
    from transforms.dedup._union_find import roots, unite_all

    edges = bucket.collect()
    docs, ends = np.unique(
        np.concatenate([edges[DOC].to_numpy(), edges[OTHER].to_numpy()]), return_inverse=True
    )
    parents = np.arange(len(docs))
    unite_all(parents, ends[: len(edges)], ends[len(edges) :])
    return pl.DataFrame({DOC: docs, GROUP: docs[roots(parents)]})


def _links(bucket: Bucket) -> pl.DataFrame:
    return bucket.collect().select(DOC, OTHER).filter(pl.col(DOC) != pl.col(OTHER)).unique()


def _both_ways(links: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([links, links.select(pl.col(OTHER).alias(DOC), pl.col(DOC).alias(OTHER))])


def _mirror(bucket: Bucket) -> pl.DataFrame:
    return _both_ways(_links(bucket))


def _large_star(bucket: Bucket) -> pl.DataFrame:
    """Link each document's later neighbours to the first of its neighbourhood. Links now point back."""
    links = _links(bucket).with_columns(first=pl.min_horizontal(DOC, pl.min(OTHER).over(DOC)))
    return (
        links.filter(pl.col(OTHER) > pl.col(DOC))
        .select(pl.col(OTHER).alias(DOC), pl.col("first").alias(OTHER))
        .unique()
    )


def _small_star(bucket: Bucket) -> pl.DataFrame:
    """Link each document and its earlier neighbours to the first of those."""
    first = pl.min(OTHER).over(DOC)
    moved = pl.when(pl.col(OTHER) == first).then(pl.col(DOC)).otherwise(pl.col(OTHER))
    return _both_ways(_links(bucket).select(moved.alias(DOC), first.alias(OTHER)).unique())


def _outside_a_star(bucket: Bucket) -> pl.DataFrame:
    """In a star, a document is either the first of its neighbourhood or has one neighbour."""
    neighbours = _links(bucket).group_by(DOC).agg(pl.min(OTHER), pl.len())
    return neighbours.filter(pl.col(OTHER) < pl.col(DOC), pl.col("len") > 1).head(1)


def _star_centres(bucket: Bucket) -> pl.DataFrame:
    neighbours = bucket.collect().group_by(DOC).agg(pl.min(OTHER))
    return neighbours.select(DOC, pl.min_horizontal(DOC, OTHER).alias(GROUP))
