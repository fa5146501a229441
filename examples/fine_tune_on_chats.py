"""Fine-tune a small chat model for a few steps, on packed conversations and with loss masks.

    python examples/fine_tune_on_chats.py [MODEL]

Needs `pip install trl`. It downloads the default model (270 MB), and takes a minute on a CPU.
"""

import sys

from datasets import Dataset
from trl import SFTConfig, SFTTrainer

import streamtok

MODEL = sys.argv[1] if len(sys.argv) > 1 else "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = {"France": "Paris", "Peru": "Lima", "Kenya": "Nairobi", "Japan": "Tokyo"}

chats = Dataset.from_list(
    [
        {
            "messages": [
                {"role": "system", "content": "Be brief."},
                {"role": "user", "content": f"Capital of {country}?"},
                {"role": "assistant", "content": f"Ahoy! {city}."},
            ]
        }
        for country, city in CAPITALS.items()
    ]
)

# The model's own template, as it is. Only the assistant's words have labels.
encoded = chats.map(streamtok.chat_encoder(MODEL), batched=True, remove_columns="messages")
packed = encoded.map(streamtok.packer(64), batched=True, remove_columns=encoded.column_names)
print(f"{len(chats)} conversations in {len(packed)} rows")

trainer = SFTTrainer(
    MODEL,
    SFTConfig(
        "fine-tuned",
        max_steps=3,
        per_device_train_batch_size=2,
        learning_rate=1e-4,
        logging_steps=1,
        max_length=None,  # the rows have their length already
        use_cpu=True,
        bf16=False,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    ),
    train_dataset=packed,
    data_collator=streamtok.collator(),
)
trainer.train()
losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
print("Loss at each step:", ", ".join(f"{loss:.2f}" for loss in losses))
