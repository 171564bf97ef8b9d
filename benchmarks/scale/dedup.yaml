name: dedup
steps: [documents, ededup, fdedup]
