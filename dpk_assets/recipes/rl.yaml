name: rl
description: Questions and answers, or chat messages, to verl's training and test files
text_column: prompt_text
steps:
  - documents: {require_text: false, string_columns: [answer, ground_truth]}
  - chat_prompts: {tokenizer: HuggingFaceTB/SmolLM2-135M-Instruct, max_prompt_length: 1024}
  - ededup
  - verl
