"""The options that chat steps share, and those of `chat_prompts`, which its helpers read too."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from transforms.base import Filter, LocalPath


class ModelOptions(Filter):
    operational: ClassVar = frozenset({"hf_token"})

    tokenizer: LocalPath = Field("HuggingFaceTB/SmolLM2-135M-Instruct", min_length=1)
    """The model that you will train: a name on the Hugging Face Hub, or a folder."""
    revision: str | None = None
    """The Hub branch, tag or commit. By default, the copy in the local cache or else the newest."""
    hf_token: str | None = Field(None, repr=False)
    """A token for a private or gated model. `HF_TOKEN` and `hf auth login` work too."""
    chat_template: LocalPath | None = None
    """A Jinja file to use in place of the model's own template."""
    chat_template_kwargs: dict[str, Any] = Field(default_factory=dict)
    """Further variables for the template, such as `enable_thinking`."""


class SplitOptions(Filter):
    test_fraction: float = Field(0.05, ge=0, le=1)
    """The share of questions drawn for the test split, where the input does not settle their side."""
    own_splits: bool = True
    """Whether a row's side follows from its `split`, its `extra_info.split` or its file's path."""


class PromptOptions(SplitOptions, ModelOptions):
    max_prompt_length: int = Field(1024, ge=1)
    """The most tokens that a prompt may have, with all that the template adds."""
    prompt_column: str | None = None
    """Holds a question or messages. By default, the first that a row fills of `messages`, `conversations`,
    `conversation`, `prompt`, `question`, `problem`, `instruction` and `input`."""
    context_columns: list[str] | None = None
    """Columns whose text follows a lone question. By default, `context` and `input`."""
    answer_column: str | None = None
    """Holds the answer. By default, a row's `answer`, `ground_truth` or another usual column."""
    system_prompt: str | None = None
    """A system message for the prompts that have none."""
    instruction: str | None = None
    """A sentence to follow each question. By default, how to write the answer so that verl's reward function
    for the data source finds it, unless the prompt says so already. An empty one adds nothing."""
    tools: list[dict[str, Any]] | None = None
    """JSON schemas of the tools that the model will be offered. By default, the row's own `tools`."""
    data_source: str | None = None
    """The name by which verl chooses the reward function. By default, the row's own or else `custom`."""
    ability: str | None = None
    """The kind of task. By default, the row's own or else `general`."""
    reward_style: Literal["rule", "model"] | None = None
    """With `model`, a row needs no answer. By default, the row's own `reward_model.style` or else `rule`."""
    extra_columns: list[str] = Field(default_factory=list)
    """Columns to copy into `extra_info`, where a reward function can read them."""

    def needs(self) -> list[str]:
        named = (self.prompt_column, self.answer_column, *(self.context_columns or ()), *self.extra_columns)
        return [name for name in named if name]
