from dpk_assets import Export


class Lines(Export):
    """Writes a text file for each shard, with a document on each line."""

    def write(self, shard, batches, files, context):
        with files.create(f"{shard}.txt").open("w", encoding="utf-8") as file:
            for batch in batches:
                file.writelines(f"{text}\n" for text in batch[self.text_column].to_pylist())
