import pyarrow as pa

from transforms.base import BatchTransform, Context, Verdict


class Union(BatchTransform):
    """Joins branches into one: `union: {after: [a, b]}`. Each branch must have inputs of its own.

    The result has every branch's columns, with null where a branch lacks one.
    """

    role = "Union"
    unites = True

    def needs(self) -> list[str]:
        return []

    def apply(self, batch: pa.Table, context: Context) -> Verdict:
        return Verdict()
