"""Trains a tiny GPT-2 on what `shuffle` packed, and prints its validation loss before and after.

dpk run language -i corpus/ -o out/ --set split.validation=0.05 \\
    --set shuffle.format=parquet --set shuffle.sequence_length=128
python examples/training/train.py out/export/shuffle
"""

import sys

import datasets
import transformers

folder, tokenizer_name = sys.argv[1], sys.argv[2] if sys.argv[2:] else "HuggingFaceTB/SmolLM2-135M"
data = datasets.load_dataset(folder)
tokenizer = transformers.AutoTokenizer.from_pretrained(tokenizer_name)
config = transformers.GPT2Config(
    vocab_size=len(tokenizer),
    bos_token_id=tokenizer.bos_token_id,
    eos_token_id=tokenizer.eos_token_id,
    n_positions=len(data["train"][0]["input_ids"]),
    n_embd=32,
    n_layer=1,
    n_head=2,
)
arguments = transformers.TrainingArguments(
    "run",
    max_steps=20,
    learning_rate=0.01,
    per_device_train_batch_size=2,
    per_device_eval_batch_size=1,
    save_strategy="no",
    report_to=[],
)
trainer = transformers.Trainer(
    transformers.GPT2LMHeadModel(config),
    arguments,
    train_dataset=data["train"],
    eval_dataset=data["validation"],
)
before = trainer.evaluate()["eval_loss"]
trainer.train()
print(f"validation loss: {before:.2f} -> {trainer.evaluate()['eval_loss']:.2f}")
