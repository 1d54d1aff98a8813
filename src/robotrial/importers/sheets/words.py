"""The words that people use for columns and outcomes."""

from __future__ import annotations

import re
import unicodedata


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


LABELS = ("policy", "task", "condition", "start")
TEXT_DETAILS = ("failure", "instruction", "object", "scene", "camera")
WHOLE_DETAILS = ("seed", "steps", "collisions", "interventions")
DETAILS = (*TEXT_DETAILS, *WHOLE_DETAILS, "progress")
OUTCOMES = ("success", "successes")

# A column that has its role's own name wins over these.
_OTHER_NAMES = {
    "success": "succeeded successful is_success outcome result passed 成功 结果 是否成功",
    "successes": "n_success n_successes num_success num_successes success_count 成功次数 成功数",
    "trials": "n n_trials num_trials episodes n_episodes num_episodes rollouts attempts total "
    "total_trials 总次数 试验次数",
    "failures": "fail fails n_failures num_failures 失败次数",
    "policy": "policy_name model model_name method checkpoint ckpt algo algorithm 策略 模型",
    "task": "task_name task_id task_index task_description 任务",
    "suite": "task_suite task_group",
    "condition": "条件",
    "failure": "failure_mode failure_reason failure_class failure_type 失败原因",
}
ROLES: dict[str, tuple[str, ...]] = {
    role: _words(_OTHER_NAMES.get(role, ""))
    for role in (*OUTCOMES, "trials", "failures", *LABELS, "suite", "status", "error", *DETAILS)
}
COLUMN_NAMES = frozenset(ROLES).union(*ROLES.values())
COMMENT_COLUMNS = _words("note notes comment comments remark remarks description 备注")

SUCCESS_WORDS = frozenset(
    _words("1 true yes y success succeeded successful pass passed ok ✓ ✔ ✅ ☑ √ 成功 是 通过")
)
FAILURE_WORDS = frozenset(
    _words("0 false no n fail failed failure unsuccessful ✗ ✘ ✕ ✖ × ❌ 失败 失敗 否 未通过")
)
BLANK_WORDS = frozenset(
    (*_words("n/a #n/a na nan null skipped pending tbd 未测 未测试 未运行"), "not run", "")
)


def folded(text: str) -> str:
    """Text without what a reader would not notice: case, width, spacing, emoji style."""
    plain = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(re.sub("[\ufe0e\ufe0f\u200b\ufeff]", "", plain).split())


def column_key(name: str) -> str:
    """'Failure mode', 'failureMode' and 'Failure mode (why?)' all give 'failure_mode'."""
    spaced = folded(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name[:200]))
    # '(%)' makes a rate of a column of outcomes, so it stays in the name.
    bare = re.sub(r"\([^)%]*\)|\[[^]%]*]", " ", spaced)
    return "_".join(re.findall(r"[^\W_]+|%", bare))


def outcome_code(cell: str) -> str:
    """A cell as it is looked up: 'Yes.' gives 'yes' and '1,0' gives '1'."""
    code = folded(cell).rstrip(".!。") or folded(cell)
    return re.sub(r"^(\d+)[.,]0+(?:e\+?0+)?$", r"\1", code)
