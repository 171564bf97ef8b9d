name: repos
description: The code recipe, with each repository's files joined in the order of their imports.
extends: code
steps:
  - repo_level_order: {before: split}
