# The code recipe for JSON Lines, with no filter, so that awkward documents reach every step.
name: shapes
steps:
  - documents
  - ededup
  - fdedup: {jaccard_similarity_threshold: 0.7}
  - code_quality
  - tokenization
  - profiler: {after: code_quality}
