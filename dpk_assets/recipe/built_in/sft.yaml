name: sft
description: Conversations or preference pairs to tokens for fine-tuning, with the loss on the assistant's turns
text_column: transcript
steps:
  - chat_documents:
      as: documents
      string_columns: [messages, conversations, conversation, tools, functions, prompt, completion, chosen, rejected]
  - chat_messages
  - pii_redactor: {entities: [KEY, PASSWORD]}
  - decontaminate
  # Before dedup, which would keep the training copy of a test conversation.
  - chat_split: {column: split}
  - chat_texts
  - ededup
  - fdedup: {text_column: fuzzy_text, jaccard_similarity_threshold: 0.85, prefer: [split = test]}
  - chat_tokens: {tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct}
  - trl
