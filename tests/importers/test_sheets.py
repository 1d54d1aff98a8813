import io
import zipfile

import polars as pl
import pytest
import xlsxwriter
from importers.tallies import findings, tally, total

from robotrial.core.errors import InputError
from robotrial.importers import is_sheet, read_results
from robotrial.importers.sheets import workbook

TRIALS = "trial,policy,success\n1,A,1\n2,A,0\n3,A,1\n4,B,0\n5,B,1\n"
COUNTS = "task,successes,trials\npick,17,20\npour,6,10\n"


def xlsx(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return buffer.getvalue()


def test_clean_sheets_raise_no_finding(read):
    assert tally(read(TRIALS)) == {"A": (2, 3), "B": (1, 2)}
    assert tally(read(COUNTS)) == {"trials": (23, 30)}
    assert read(TRIALS).findings == read(COUNTS).findings == ()


@pytest.mark.parametrize(
    "row",
    ["Total,,3", "TOTAL:,,3/5", "合计,,3", "Average,,0.6", "Success rate,,60%", "Subtotal,B,1",
     ",Overall,3", "Mean,A,0.67", "Total A,,2", "Total (n=5),,3", "Total,,"],
)  # fmt: skip
def test_totals_row_is_not_counted_as_a_trial(read, row):
    evidence = read(TRIALS + row)
    assert evidence.trials.equals(read(TRIALS).trials)
    assert list(findings(evidence)) == ["totals_row"]
    assert "row 7" in evidence.findings[0].message


@pytest.mark.parametrize(
    "row", ["Overall,23,30", "All,23,30", ",23,30", "Everything,23,30", "Mean,11.5,15"]
)
def test_totals_row_is_not_counted_as_more_counts(read, row):
    evidence = read(COUNTS + row)
    assert total(evidence) == (23, 30)
    assert list(findings(evidence)) == ["totals_row"]


def test_totals_row_is_not_a_failure_code(read):
    evidence = read("n,result\n1,S\n2,G\n3,S\nTotal,2", success_values=["S"])
    assert total(evidence) == (2, 3)


@pytest.mark.parametrize(
    ("sheet", "found"),
    [
        (TRIALS + "Total,,4", "3/5"),
        (TRIALS + "Total,,1", "3/5"),
        (TRIALS + "Average,,80%", "3/5"),
        (TRIALS + "Total,A,1/3", "2/3"),
        (COUNTS + "Total,23,40", "23/30"),
    ],
)
def test_total_that_contradicts_its_rows_is_a_warning(read, sheet, found):
    finding = findings(read(sheet))["total_mismatch"]
    assert finding.severity == "warning"
    assert found in finding.message


@pytest.mark.parametrize(
    ("sheet", "trials"),
    [
        ("policy,success\nact,1\nmean,0\nact,1\nmean,0\n", 4),
        ("task,success\nsum the dice,1\nclear all,0\n", 2),
        ("policy,task,successes,trials\nA,all,1,5\nB,all,2,5\nC,all,3,10\n", 20),
        ("policy,successes,trials\nmean,1,5\nact,2,5\n", 10),
        ("trial,success,speed,notes\n1,1,fast,\n2,0,slow,total failure\n3,1,average,overall\n", 3),
    ],
)
def test_names_that_resemble_totals_are_still_trials(read, sheet, trials):
    evidence = read(sheet)
    assert evidence.trials.height == trials
    assert evidence.findings == ()


def test_empty_outcome_is_not_run_and_not_a_failure(read):
    evidence = read(TRIALS + "6,B,\n7,B, n/a \n")
    assert tally(evidence) == {"A": (2, 3), "B": (1, 2)}
    assert evidence.trials["status"].to_list()[-2:] == ["skipped"] * 2
    (finding,) = evidence.findings
    assert finding.severity == "note"
    assert "2 empty outcomes" in finding.message
    assert "7, 8" in finding.message


def test_sheet_with_only_ticks_and_gaps_warns_that_no_failure_is_recorded(read):
    assert findings(read("n,success\n1,✓\n2,\n3,✓\n"))["not_run"].severity == "warning"


def test_remark_under_the_table_is_not_a_policy(read):
    evidence = read("policy,success\nA,1\nA,0\nLights were off,\n")
    assert [policy.name for policy in evidence.policies] == ["A"]


@pytest.mark.parametrize(
    ("sheet", "columns"),
    [
        ("task,A,B\npick,17/20,9 of 10\npour,1/5 (20%),-\nTotal,18/25,9/10", {"success": "A+B"}),
        (
            "task,A,nA,B,nB\npick,17,20,9,10\npour,1,5,,",
            {"successes": "A+B", "trials": "nA+nB"},
        ),
        ("Model,Success,Trials\nA,18,25\nB,9,10", {}),
        ("policy,successes,failures\nA,18,7\nB,9,1", {}),
        ("model,pick,pour\nA,17/20,1/5\nB,9/10,", {"success": "pick+pour"}),
    ],
)
def test_layouts_of_counts(read, sheet, columns):
    evidence = read(sheet, columns=columns)
    assert tally(evidence) == {"A": (18, 25), "B": (9, 10)}
    assert "total_mismatch" not in findings(evidence)


def test_counts_never_give_starts(read):
    assert read("start,successes,trials\na,1,2\nb,2,3\n").trials["start"].is_null().all()
    with pytest.raises(InputError, match="holds counts"):
        read(COUNTS, columns={"start": "task"})


def test_only_a_named_or_declared_column_gives_starts(read):
    both = {"success": "A+B"}
    assert read("episode,A,B\n1,1,0\n2,1,1\n", columns=both).trials["start"].is_null().all()
    declared = read("episode,A,B\n1,1,0\n2,1,1\n", columns=both | {"start": "episode"})
    named = read("Start,A,B\n1,1,0\n2,1,1\n", columns=both)
    assert declared.trials["start"].to_list() == ["1", "1", "2", "2"]
    assert declared.trials.equals(named.trials)


def test_groups_are_conditions_beside_nominal_or_when_declared(read):
    beside = read("condition,success\nNominal,1\ndim,0\n")
    assert [(c.name, c.axis) for c in beside.conditions] == [
        ("nominal", None),
        ("dim", "condition"),
    ]
    declared = read("light,success\nbright,1\ndim,0\n", columns={"condition": "light"})
    assert tally(declared, "condition") == {"bright": (1, 1), "dim": (0, 1)}
    assert [c.axis for c in declared.conditions[1:]] == ["light", "light"]


def test_success_value_alone_makes_other_codes_failures_and_says_so(read):
    evidence = read("result\nS\ndrop\ns\n", success_values=["S"])
    assert total(evidence) == (2, 3)
    assert "'drop'" in findings(evidence)["other_codes_failed"].message
    assert total(read("result\n2\n1\n0\n", success_values=["2"])) == (1, 3)
    assert total(read("result\nno\nyes\nno\n", success_values=["no"])) == (2, 3)


def test_errors_are_unscored(read):
    evidence = read(
        "success,status,crash\n1,done,\n0,error,\n0,done,OOM\n", columns={"error": "crash"}
    )
    assert evidence.trials["status"].to_list() == ["scored", "unscored", "unscored"]
    assert evidence.trials["error"][2] == "OOM"


def test_unreadable_detail_is_left_out_with_a_warning(read):
    evidence = read("success,progress,steps\n1,100,7\n0,0.5,9\n")
    assert evidence.trials["progress"].is_null().all()
    assert evidence.trials["steps"].to_list() == [7, 9]
    assert "Row 2" in findings(evidence)["column_unreadable"].message


def test_column_that_may_part_policies_is_pointed_out(read):
    sheet = "arm,success\nold,1\nold,0\nnew,1\nnew,1\n"
    assert "--column policy=arm" in findings(read(sheet))["one_policy_assumed"].message
    assert findings(read(sheet))["one_policy_assumed"].severity == "warning"
    assert read(sheet, columns={"policy": "arm"}).findings == ()


def test_typed_quotes_and_repeated_headers(read):
    evidence = read('task, success\n5" cube, 1\n"a, b", 0\ntask, success\n6" cube, "1"\n')
    assert tally(evidence, "task") == {'5" cube': (1, 1), "a, b": (0, 1), '6" cube': (1, 1)}


@pytest.mark.parametrize(
    ("sheet", "options", "message"),
    [
        ("Title\n\nn,success\n1,1\n\n2,half\n", {}, "Row 6 has 'half'.*--failure-value half"),
        ("result\nS\nG\nZ\n", {"success_values": ["S"], "failure_values": ["G"]}, "Row 4"),
        ("result\nS\n?\n", {"success_values": ["S"]}, "Row 3"),
        ("result\nS\nG\n", {"success_values": ["OK!!?"]}, "No outcome is"),
        ("result\nS\n", {"success_values": ["S"], "failure_values": ["s"]}, "both"),
        ("result,outcome\n1,0\n", {}, "row 1.*--column success=result"),
        ("model,checkpoint,success\na,b,1\n", {}, "--column policy=model"),
        ("success,success\n1,0\n", {}, "Rename"),
        ("who,verdict\nA,fail\nA,success\nA,fail\n", {}, "--column success=verdict"),
        ("task,success,trials\na,1,10\nb,0,10\n", {}, "--column successes=success"),
        ("task,success (%)\na,100\nb,0\n", {}, "rate alone"),
        ("policy,success\nA,1\n,0\n", {}, "Row 3 has an outcome but no policy"),
        ("policy,time,success\nA,3,1,0\n", {}, "Row 2 has more cells"),
        ('task,success\n"a,1\nb,0\n', {}, "Line 2"),
        ("successes,trials\n21,20\n", {}, "Row 2 has 21 successes in 20"),
        ("successes;trials\n1;1.000\n", {}, "Row 2 has '1.000'"),
        ("successes,trials\n2.5,20\n", {}, "Row 2 has '2.5'"),
        ("successes,trials\n2,\n", {}, "Row 2 has nothing"),
        ("successes,trials\n2,9000000000000\n", {}, "limit is 5,000,000"),
        ("successes,trials\n0,0\n", {}, "no outcomes"),
        ("policy,success\n", {}, "no outcomes"),
        ("\n \n", {}, "no outcomes"),
        ("success\n成功".encode("gbk"), {}, "UTF-8"),
        ("success" + "," * 2000, {}, "1,000 columns"),
        (TRIALS, {"columns": {"sucess": "x"}}, "Did you mean 'success'"),
        (TRIALS, {"columns": {"task": "trail"}}, "Did you mean 'trial'"),
        (TRIALS, {"columns": {"steps": "policy"}}, "Row 2 has 'A'"),
        (TRIALS, {"sheet": "x"}, "only an xlsx"),
        (COUNTS, {"success_values": ["S"]}, "holds counts"),
    ],
)
def test_bad_sheet_gives_the_place_and_the_fix(read, sheet, options, message):
    with pytest.raises(InputError, match=rf"trials\.csv: .*{message}"):
        read(sheet, **options)


def test_workbook_uses_its_only_worksheet_of_outcomes(read):
    rows = [[], ["Title"], ["policy", "success"], ["A", True], ["A", 0], ["A", "oops"]]
    book = xlsx(About=[["Read me"]], Log=rows)
    with pytest.raises(InputError, match="Row 6 has 'oops'"):
        read(book, "a.xlsx")
    assert total(read(book, "a.xlsx", failure_values=["oops"])) == (1, 3)


def test_workbook_with_several_worksheets_needs_a_choice(read):
    book = xlsx(Monday=[["success"], [1]], Tuesday=[["success"], [0]])
    with pytest.raises(InputError, match=r"'Monday', 'Tuesday'.*--sheet"):
        read(book, "a.xlsx")
    with pytest.raises(InputError, match="Did you mean 'Monday'"):
        read(book, "a.xlsx", sheet="monday")
    assert tally(read(book, "a.xlsx", sheet="Tuesday")) == {"Tuesday": (0, 1)}


def test_small_workbook_that_would_fill_memory_is_refused(read, monkeypatch):
    far = xlsx(Log=[["success"], *[[]] * 9_999, [None] * 9_999 + [1]])
    with pytest.raises(InputError, match="30,000,000 cells"):
        read(far, "a.xlsx")
    monkeypatch.setattr(workbook, "MOST_WORKBOOK_BYTES", 1_000_000)
    buffer = io.BytesIO(xlsx(Log=[["success"], [1]]))
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding.xml", " " * 2_000_000)
    with pytest.raises(InputError, match="unzips to over"):
        read(buffer.getvalue(), "a.xlsx")


def test_parquet_table_is_read_like_a_sheet(tmp_path):
    path = tmp_path / "[1] trials.parquet"
    pl.DataFrame({"model": ["A", "A"], "success": [True, False], "x": [[1], [2]]}).write_parquet(
        path
    )
    assert is_sheet(path)
    assert tally(read_results(path)) == {"A": (1, 2)}


@pytest.mark.parametrize("name", ["count", "n"])
def test_a_tally_of_outcomes_is_not_read_as_one_trial_a_row(read, name):
    with pytest.raises(InputError, match="how often each outcome came"):
        read(f"policy,outcome,{name}\nA,yes,17\nA,no,3\nB,yes,19\nB,no,1\n")
    assert total(read(f"policy,outcome,{name}\nA,yes,4\nA,no,3\nA,yes,2\n")) == (2, 3)


def test_counts_of_success_and_fail_are_read(read):
    assert total(read("policy,success,fail\nA,17,3\n")) == (17, 20)


@pytest.mark.parametrize(
    ("last", "trials"), [(",1,3", 4), ("SR,0.25,75%", 4), ("5,1,1", 5), ("extra,1,1", 5)]
)
def test_sums_under_numbered_trials_are_a_total_under_any_label(read, last, trials):
    evidence = read(f"trial,A,B\n1,0,1\n2,1,1\n3,0,1\n4,0,0\n{last}\n", columns={"success": "A+B"})
    assert tally(evidence)["A"][1] == trials
    assert ("totals_row" in findings(evidence)) == (trials == 4)


@pytest.mark.parametrize(("status", "warned"), [("Aborted", True), ("done", False)])
def test_an_aborted_trial_does_not_count_unnoticed(read, status, warned):
    evidence = read(f"success,status\n1,done\n0,{status}\n")
    assert (total(evidence), "doubtful_status" in findings(evidence)) == ((1, 2), warned)
