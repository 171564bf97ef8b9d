"""What each of verl's own reward functions takes as its ground truth, and how it finds a model's answer."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from transforms.chat._values import as_text, is_blank, parsed

_NUMBER = re.compile(r"-?\d*\.?\d+", re.ASCII)
_BOX = re.compile(r"\\(?:boxed|fbox)(?:\s*\{|\s+([^$\n]+))")
_BRACE = re.compile(r"\\.|[{}]")
_PROSE = re.compile(r"\n|(?<![\\\w{])[^\W\d_]{2,}(?: [^\W\d_]{2,}){2}")
_DOLLARS = re.compile(r"\$+([^$]+)\$+")


@dataclass(frozen=True)
class Reward:
    truth: Callable[[Any, bool], Any]
    """The ground truth for an answer, or None. It is also told whether the answer is a worked solution."""
    wants: str
    marks: tuple[str, ...] = ()
    """A prompt that mentions none of these does not say how to write an answer that the function finds."""
    instruction: str = ""
    tidies: bool = False
    """Whether the function itself strips blanks and dollar signs from a ground truth."""

    def forgives(self, truth: Any) -> bool:
        return self.tidies and isinstance(truth, str) and not _BOX.search(truth) and "####" not in truth


def _last_boxed(text: str) -> str | None:
    *_, box = None, *_BOX.finditer(text)
    if box is None or box[1]:
        return box and box[1]
    depth = 1
    for brace in _BRACE.finditer(text, box.end()):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return text[box.end() : brace.start()]
    return None


def _expression(answer: Any, worked: bool) -> str | None:
    listed = parsed(answer)
    if isinstance(listed, list) and len(listed) == 1 and isinstance(listed[0], str):
        answer = listed[0]
    text = as_text(answer).strip()
    if _BOX.search(text):
        return (_last_boxed(text) or "").strip() or None
    if "#### " in text or re.search(r"####-?\d", text):
        text = text.rpartition("####")[2].strip()
    if worked and _PROSE.search(text):
        return None
    return (enclosed[1].strip() if (enclosed := _DOLLARS.fullmatch(text)) else text) or None


def _number(answer: Any, worked: bool) -> str | None:
    text = (_expression(answer, worked) or "").replace("{,}", "")
    bare = re.sub(r"\\?\$|,|\.0*$", "", text)
    return bare if _NUMBER.fullmatch(bare) else None


def _targets(answer: Any, worked: bool) -> Any:
    answer = parsed(answer)
    if isinstance(answer, dict):
        return None if is_blank(answer.get("target")) else answer
    targets = [as_text(each) for each in (answer if isinstance(answer, list) else [answer])]
    return {"target": targets} if any(targets) else None


def _test_cases(answer: Any, worked: bool) -> Any:
    cases = parsed(answer)
    return answer if isinstance(cases, dict) and cases.get("inputs") and cases.get("outputs") else None


# The first two instructions are those of verl's own scripts, so that results compare.
_STEPS = "Let's think step by step and output the final answer"
GSM8K = Reward(_number, "a number, alone or after ####", ("####",), f'{_STEPS} after "####".')
MATH = Reward(
    _expression, r"a short answer, alone or in \boxed{}", ("boxed",), rf"{_STEPS} within \boxed{{}}."
)
DAPO = Reward(
    _expression, MATH.wants, ("Answer:", "boxed"), 'End with a line of the form "Answer: ...".', True
)
NUMINA = replace(MATH, tidies=True)
GEOMETRY = Reward(
    _expression,
    MATH.wants,
    ("<think>",),
    r"Reason within <think> </think>, then answer within \boxed{}.",
    True,
)
SEARCH = Reward(_targets, "one or more answers", ("<answer>",), "Put the final answer in <answer> </answer>.")
CODE = Reward(_test_cases, 'test cases, as {"inputs": [...], "outputs": [...]}')

_NUMINA = ("aops_forum", "synthetic_math", "amc_aime", "synthetic_amc", "cn_k12", "olympiads")
_SEARCHES = ("nq", "triviaqa", "popqa", "hotpotqa", "2wikimultihopqa", "musique", "bamboogle")
KNOWN = {
    "openai/gsm8k": GSM8K,
    **dict.fromkeys(["lighteval/MATH", "DigitalLearningGmbH/MATH-lighteval", "HuggingFaceH4/MATH-500"], MATH),
    **dict.fromkeys(["math_dapo", "math", "math_dapo_reasoning", "aime"], DAPO),
    **{f"numina_{name}": NUMINA for name in _NUMINA},
    **dict.fromkeys(["codecontests", "apps", "codeforces", "taco"], CODE),
    "hiyouga/geometry3k": GEOMETRY,
    **{f"searchR1_{name}": SEARCH for name in _SEARCHES},
}
INSTRUCTIONS = [reward.instruction for reward in (GSM8K, MATH, DAPO, GEOMETRY, SEARCH)]


def reward_of(data_source: str) -> Reward | None:
    """None for a source on which verl's `default_compute_score` raises."""
    return KNOWN.get("aime" if data_source.startswith("aime") else data_source)
