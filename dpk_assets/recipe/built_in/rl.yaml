name: rl
description: Questions and answers, or conversations, to verl's training and test files
text_column: prompt_text
steps:
  - chat_documents: {as: documents, string_columns: [messages, conversations, tools]}
  - chat_prompts: {tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct, max_prompt_length: 1024}
  - chat_split
  - ededup: {text_column: task_hash}
  - verl
