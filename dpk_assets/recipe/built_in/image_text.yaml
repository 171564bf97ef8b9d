name: image_text
description: Clean captions, filter them and their images, and drop duplicate images, as Data-Juicer's reference recipe does
text_column: text
# The limits on perplexity, similarity and matching mean something only with the default models.
steps:
  - documents: {required_columns: [text]}
  - fix_unicode_mapper
  - punctuation_normalization_mapper
  - alphanumeric_filter: {min_ratio: 0.6}
  - character_repetition_filter: {rep_len: 10, max_ratio: 0.09373663}
  - flagged_words_filter: {lang: en, max_ratio: 0} # needs your word list: flagged_words_dir
  - perplexity_filter: {lang: en, max_ppl: 14435.5806}
  - special_characters_filter: {min_ratio: 0.16534802, max_ratio: 0.42023757}
  - word_repetition_filter: {rep_len: 10, max_ratio: 0.03085751}
  - image_aspect_ratio_filter: {min_ratio: 0.333, max_ratio: 3.0}
  - image_shape_filter: {max_width: 727, max_height: 606}
  - image_size_filter: {max_size: 124KB}
  - image_text_similarity_filter: {min_score: 0.20315419}
  - image_text_matching_filter: {min_score: 0.44930778}
  - image_deduplicator: {method: phash}
  - data_juicer_export
