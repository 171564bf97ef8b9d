name: mix
description: Repositories and web pages, each through its own recipe, to one weighted and shuffled training set.
inputs: {code: , web: }
steps:
  - code: {input: code, without: [profiler]}
  - web: {input: web}
  - union: {after: [code, web]}
  # A repository stays on one side. Pages have none, and go by their text.
  - split: {when: split, by: repo_name}
  - tokenization
  - publish: {after: split, when: publish}
  - mix: {weights: {code: 0.3, web: 0.7}}
  - shuffle
