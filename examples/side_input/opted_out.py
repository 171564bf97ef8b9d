import pyarrow.compute as pc

from dpk_assets import Filter, SideInput, Verdict


class OptedOut(Filter):
    """Removes the documents of authors who asked for it."""

    authors: SideInput
    """Files with a name on each line."""

    def needs(self):
        return ["author"]

    def prepare(self, files):
        return {"names": sorted({line.strip() for file in files["authors"] for line in file.lines()})}

    def judge(self, batch, context):
        return Verdict(remove=pc.is_in(batch["author"], self.prepared["names"]), reason="opted_out")
