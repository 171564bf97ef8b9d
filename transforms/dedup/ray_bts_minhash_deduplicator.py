from transforms.dedup.document_minhash_deduplicator import DocumentMinhashDeduplicator


class RayBtsMinhashDeduplicator(DocumentMinhashDeduplicator):
    """`document_minhash_deduplicator`, under the name that Data-Juicer has for it on Ray.

    Here both run on every runtime.
    """
