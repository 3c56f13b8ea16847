import csv
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import sklearn

from headwise.errors import HeadwiseError, MediaError
from headwise.experiments.papers import paper_specs, reproduce, reproduction
from headwise.experiments.papers.results import PaperResults


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def select_rows(rows, **criteria):
    return [row for row in rows if criteria.items() <= row.items()]


def write_yaw_labels(path, heads):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["source", "yaw", "subject", "x", "y", "w", "h"])
        for index, image_path in enumerate(heads.paths):
            writer.writerow(
                [image_path, heads.yaw[index], heads.subject[index], *heads.xywh[index]]
            )


@pytest.fixture
def stub_experiments(monkeypatch):
    """Replace the LBIF paper's slow experiments and report, for tests of the output handling."""
    stub = paper_specs.LBIF_PAPER._replace(run_experiments=lambda _: PaperResults({}, [], {}))
    monkeypatch.setitem(paper_specs.PAPERS, "lbif", stub)
    monkeypatch.setattr(reproduction, "render_report", lambda *_: "new report")


def test_cwgdd_writes_all_experiments_with_published_scores(synthetic_heads, tmp_path):
    heads = replace(synthetic_heads, name="<script>x</script>")
    progress_by_stage = {}

    def record_progress(stage, completed, total):
        progress_by_stage[stage] = completed / total

    # A caller's global output setting must not reach the experiments' own arrays.
    with sklearn.config_context(transform_output="pandas"):
        result = reproduce("cwgdd", heads, tmp_path / "new", 1, record_progress, quick=True)
    assert set(progress_by_stage.values()) == {1}

    rows = read_rows(result.results)
    expected_tables = {"1", "5", "6", "8", "9", "10", "gamma", "grid", "timing", "beyond"}
    assert {row["table"] for row in rows} == expected_tables
    (svm_row,) = select_rows(rows, table="5", axis="pan", method="CWGDD", classifier="SVM")
    assert (svm_row["published"], svm_row["published_on"]) == ("75.71", "Pointing'04")
    assert float(svm_row["accuracy"]) > 90
    for row in select_rows(rows, table="6"):
        fold_accuracies = [float(row[f"accuracy_fold{number}"]) for number in (1, 2, 3)]
        assert float(row["accuracy"]) == pytest.approx(np.mean(fold_accuracies), abs=0.002)
    assert {row["frames"] for row in select_rows(rows, table="9")} == {"126"}

    html = result.report.read_text(encoding="utf-8")
    assert "<script>" not in html
    assert "<h1>CWGDD on &lt;script&gt;" in html
    assert "quick run" in html
    assert re.findall(r"<h2>Table (\d+)", html) == ["5", "6", "1", "8", "9", "10"]
    assert set(re.findall(r'(?:src|href)="([^,"]*)', html)) == {"data:image/png;base64"}


def test_command_runs_lbif_in_parallel_on_yaw_labels(synthetic_heads, tmp_path):
    write_yaw_labels(tmp_path / "labels.csv", synthetic_heads)
    arguments = [sys.executable, "-m", "headwise", "reproduce", "lbif", "labels.csv", "--jobs", "2"]
    process = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "Method comparison" in process.stderr
    assert "LDA improves LBIF" in process.stdout

    output_directory = tmp_path / "lbif-report"
    assert {path.name for path in output_directory.iterdir()} == {"results.csv", "report.html"}
    rows = read_rows(output_directory / "results.csv")
    assert {row["axis"] for row in rows} == {"pan"}
    expected_counts = {"3": 12, "4": 12, "k": 120, "segments": 60, "orientations": 60, "beyond": 3}
    counts = {table: len(select_rows(rows, table=table)) for table in expected_counts}
    assert counts == expected_counts
    (slbif_row,) = select_rows(rows, table="3", method="sLBIF", k="9")
    assert (slbif_row["published"], slbif_row["published_on"]) == ("94.55", "CAS-PEAL")
    assert float(slbif_row["accuracy"]) > 90


@pytest.mark.parametrize(
    ("paper", "directory_name", "jobs", "message"),
    [
        ("sift", "new", 1, "'cwgdd' or 'lbif'"),
        ("lbif", "new", 0, "jobs"),
        ("lbif", "report.html", 1, r"report\.html"),
        ("lbif", ".", 1, "overwrite"),
    ],
)
def test_invalid_arguments_raise_before_computation(
    synthetic_heads, tmp_path, paper, directory_name, jobs, message
):
    def fail_on_progress(*_):
        pytest.fail("the computation started")

    (tmp_path / "report.html").write_text("earlier report")
    with pytest.raises(HeadwiseError, match=message):
        reproduce(paper, synthetic_heads, tmp_path / directory_name, jobs, fail_on_progress)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert (tmp_path / "report.html").read_text() == "earlier report"


@pytest.mark.usefixtures("stub_experiments")
@pytest.mark.parametrize("existing_name", ["results.csv", "report.html"])
def test_command_replaces_output_only_with_overwrite(
    synthetic_heads, command, tmp_path, existing_name
):
    write_yaw_labels(tmp_path / "labels.csv", synthetic_heads)
    existing_path = tmp_path / existing_name
    existing_path.write_text("earlier output")
    arguments = ["reproduce", "lbif", "labels.csv", "-o", ".", "--jobs", 1]

    result = command(*arguments)
    assert result.status == 2
    assert existing_name in result.err
    assert existing_path.read_text() == "earlier output"

    assert command(*arguments, "--overwrite").status == 0
    assert len(select_rows(read_rows(tmp_path / "results.csv"), table="beyond")) == 3
    assert (tmp_path / "report.html").read_text() == "new report"


def test_command_never_replaces_label_table(synthetic_heads, command, tmp_path):
    write_yaw_labels(tmp_path / "results.csv", synthetic_heads)
    labels = (tmp_path / "results.csv").read_bytes()
    result = command("reproduce", "lbif", "results.csv", "-o", ".", "--overwrite")
    assert result.status == 2
    assert "input" in result.err
    assert (tmp_path / "results.csv").read_bytes() == labels


@pytest.mark.usefixtures("stub_experiments")
def test_failed_run_keeps_earlier_outputs(synthetic_heads, tmp_path):
    heads = synthetic_heads[np.arange(len(synthetic_heads))]
    heads.paths[-1] = tmp_path / "missing.png"
    for name in ("results.csv", "report.html"):
        (tmp_path / name).write_text("earlier output")
    with pytest.raises(MediaError, match=r"missing\.png"):
        reproduce("lbif", heads, tmp_path, jobs=1, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier output"] * 2
