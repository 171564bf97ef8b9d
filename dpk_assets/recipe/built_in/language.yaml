name: language
description: Prose in any language to deduplicated, Gopher-filtered tokens and word counts.
text_column: contents
steps:
  - documents
  - pii_redactor: {entities: [KEY, PASSWORD]}
  - lang_id
  - doc_quality
  # The rules come before dedup, so that a copy that they reject never displaces a good one.
  - filter:
      as: rules
      criteria_list:
        # Where words can only be estimated, for want of spaces, length is measured in characters.
        - docq_total_words BETWEEN 50 AND 100000
          OR lower(split_part(lang, '-', 1)) IN ('zh', 'ja', 'yue', 'wuu', 'th', 'lo', 'km', 'my', 'bo')
        - docq_total_chars BETWEEN 100 AND 500000
          OR lower(split_part(lang, '-', 1)) NOT IN ('zh', 'ja', 'yue', 'wuu', 'th', 'lo', 'km', 'my', 'bo')
        - docq_symbol_to_word_ratio <= 0.1
        - docq_alphabet_word_ratio >= 0.8
        # These two describe English, so other languages are not held to them.
        - docq_stop_word_count >= 2 OR lower(lang) != 'en'
        - docq_mean_word_len BETWEEN 3 AND 10 OR lower(lang) != 'en'
        # Lists, teasers and repetition, in every language.
        - docq_bullet_point_ratio <= 0.9
        - docq_ellipsis_line_ratio <= 0.3
        - docq_dup_line_ratio <= 0.3
        - docq_dup_paragraph_ratio <= 0.3
        - docq_dup_line_char_ratio <= 0.2
        - docq_dup_paragraph_char_ratio <= 0.2
        - docq_top_2gram_char_ratio <= 0.2
        - docq_top_3gram_char_ratio <= 0.18
        - docq_top_4gram_char_ratio <= 0.16
        - docq_dup_5gram_char_ratio <= 0.15
        - docq_dup_6gram_char_ratio <= 0.14
        - docq_dup_7gram_char_ratio <= 0.13
        - docq_dup_8gram_char_ratio <= 0.12
        - docq_dup_9gram_char_ratio <= 0.11
        - docq_dup_10gram_char_ratio <= 0.1
  - ededup
  - fdedup
  - filter: {criteria_list: []} # for your own criteria
  - split: {when: split}
  - tokenization
  - publish: {after: split, when: publish}
  - profiler: {after: filter}
  - megatron: {after: tokenization, unless: split}
  - shuffle: {after: tokenization, when: [split, shuffle]}
