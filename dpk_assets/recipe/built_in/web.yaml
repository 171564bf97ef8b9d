name: web
description: Crawls, HTML, PDF and Office files to clean, deduplicated pages and tokens, by FineWeb's rules.
steps:
  - crawl
  - url_filter  # Keeps everything until you name lists.
  # This and `decontaminate` see whole texts: a cut could part a key from its name, or break up a task.
  - pii_redactor
  - lang_id: {languages: [en], language_threshold: 0.65}
  - decontaminate
  # The rules come before dedup, so that a copy that they reject never displaces a good one.
  - gopher_repetition_filter
  - gopher_quality_filter
  - c4_quality_filter: {filter_no_terminal_punct: false}
  - fineweb_quality_filter
  - ededup
  - fdedup
  - paragraph_dedup
  - substring_dedup
  - filter: {as: pages, criteria_list: []}  # For criteria of your own.
  - split: {when: split}
  - tokenization
  - publish: {after: split, when: publish}
  - shuffle: {when: [split, shuffle]}
