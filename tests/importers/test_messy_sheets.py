"""However a sheet is kept, it gives the trials that were written into it."""

import csv
import io
import random

import pytest
import xlsxwriter
from importers.tallies import findings, tally

from robotrial.core.errors import InputError

WORDS = [
    ("1", "0"),
    ("yes", "no"),
    ("TRUE", "FALSE"),
    ("success", "fail"),
    ("✓", "✗"),
    ("✔️", "❌"),
    ("成功", "失败"),
    ("1.0", "0.0"),
]
ROLES = ["policy", "task", "start", "success", "progress"]
CHINESE = ["被测策略", "项目", "初始位置", "判定", "进度"]


def restyled(rng, text):
    cased = rng.choice([str.lower, str.upper, str.title])(text)
    return rng.choice(["", " "]) + cased + rng.choice(["", " ", "\u00a0"])


def saved(rng, rows):
    """The rows in one of the ways that spreadsheets save them, and the file's name."""
    if rng.random() < 0.15:
        buffer = io.BytesIO()
        with xlsxwriter.Workbook(buffer, {"strings_to_numbers": True}) as book:
            sheet = book.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
        return buffer.getvalue(), "messy.xlsx"
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=rng.choice(",;\t"),
        lineterminator=rng.choice(["\n", "\r\n", "\r"]),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ).writerows(rows)
    return rng.choice(["", "\ufeff"]) + text.getvalue(), rng.choice(["messy.csv", "messy.TSV"])


def cluttered(rng, header, body):
    order = rng.sample(range(len(header)), len(header))
    rows = [[row[index] for index in order] for row in [header, *body]]
    for _ in range(rng.randrange(3)):
        rows.insert(rng.randrange(len(rows) + 1), rng.choice([[], [""] * len(header)]))
    titles = [["Trials, week 3; left arm"], ["Task", "tidy up"], []]
    return rng.sample(titles, rng.randrange(3)) + rows


@pytest.mark.parametrize("seed", range(60))
def test_messy_sheet_of_trials_equals_the_clean_one(read, seed):
    rng = random.Random(seed)
    trials = [
        (policy, task, str(start), rng.random() < 0.6, rng.randrange(5) / 4)
        for policy in ("act", "π0")
        for task in ("pick; place", "stack, high")
        for start in range(rng.randint(1, 4))
    ]
    (won, lost), point = rng.choice(WORDS), rng.choice(".,")
    body = [
        [p, t, s, restyled(rng, won if ok else lost), str(share).replace(".", point), 'a "b"\nc']
        for p, t, s, ok, share in trials
    ]
    if rng.random() < 0.5:
        label = restyled(rng, rng.choice(["total", "overall", "合计"]))
        body.append([label, "", "", str(sum(trial[3] for trial in trials)), "", ""])
    chinese = rng.random() < 0.3
    header = [*(CHINESE if chinese else [restyled(rng, role) for role in ROLES]), "notes"]
    columns = dict(zip(ROLES, CHINESE, strict=True)) if chinese else {}
    evidence = read(*saved(rng, cluttered(rng, header, body)), columns=columns)
    assert evidence.trials.select(ROLES).rows() == trials
    assert set(findings(evidence)) <= {"totals_row"}


@pytest.mark.parametrize("seed", range(30))
def test_messy_sheet_of_counts_equals_the_clean_one(read, seed):
    rng = random.Random(seed)
    sizes = {f"task {index}": rng.randint(5, 30) for index in range(rng.randint(2, 5))}
    counts = {task: (rng.randint(0, size), size) for task, size in sizes.items()}
    rows = [*counts.items(), ("Overall", tuple(map(sum, zip(*counts.values(), strict=True))))]
    if rng.random() < 0.5:
        header, body = ["task", "result"], [[task, f"{k}/{n}"] for task, (k, n) in rows]
    else:
        header = ["condition", "successes", "trials"]
        body = [[task, str(k), str(n)] for task, (k, n) in rows]
    evidence = read(*saved(rng, cluttered(rng, [restyled(rng, name) for name in header], body)))
    assert tally(evidence, "task") == counts
    assert set(findings(evidence)) == {"totals_row"}


def test_labels_that_differ_only_in_case_are_one(read):
    assert tally(read("policy,success\nACT,1\nact. ,0\n")) == {"ACT": (1, 2)}
    assert tally(read("start,success\n7.0,1\n7,0\n"), "start") == {"7": (1, 2)}


@pytest.mark.parametrize("seed", range(4))
def test_any_jumble_gives_trials_or_one_clear_error(read, seed):
    rng = random.Random(seed)
    names = ["success", "successes", "trials", "condition", "status", "x", *ROLES]
    cells = ["", "", "1", "0", "1", "3", "2/3", "0/0", "a", "Total", "mean", '"', "9" * 30, "n/a"]
    for _ in range(60):
        header = [rng.choice(names[:2]), *rng.sample(names, rng.randrange(4))]
        rows = [header, *([rng.choice(cells) for _ in header] for _ in range(rng.randrange(4)))]
        try:
            evidence = read("\n".join(map(",".join, rows)))
        except InputError:
            continue
        assert set(tally(evidence)) <= {policy.name for policy in evidence.policies}
        assert not any(evidence.trials[name].has_nulls() for name in ("policy", "task", "status"))
