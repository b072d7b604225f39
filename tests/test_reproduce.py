"""Planning and reporting run on made-up sources and a stub runner. One cell really trains."""

import dataclasses
import json

import numpy as np
import pytest
from matplotlib.image import imread

from csgan_tf.archives import write_json
from csgan_tf.cli.reproduce import main
from csgan_tf.config import Config
from csgan_tf.errors import InputError
from csgan_tf.recovery.baselines.registry import BASELINES
from csgan_tf.recovery.compressed_classifiers import COMPRESSED_CLASSIFIERS
from csgan_tf.workflows import published
from csgan_tf.workflows.reproduce import data_sets, driver
from csgan_tf.workflows.reproduce.budgets import BUDGETS
from csgan_tf.workflows.reproduce.data_sets import DATA_SETS, Source, assign, parse_data
from csgan_tf.workflows.reproduce.experiments import EXPERIMENTS
from csgan_tf.workflows.reproduce.plan import make_plan
from csgan_tf.workflows.reproduce.runner import Runner


def real(name, **changes):
    source = Source(f"data/{len(name)}", name, name, DATA_SETS[name].image_shape, 50_000, True)
    return dataclasses.replace(source, **changes)


def entries(experiment, budget="quick", panel=0, **changes):
    """One panel's entries by (row, column), on the paper's data unless `changes` say otherwise."""
    sources = {name: real(name, **changes) for name in DATA_SETS}
    sheet = make_plan(EXPERIMENTS[experiment], BUDGETS[budget], sources).sheets[panel]
    return {(entry.row, entry.column.name): entry for entry in sheet.entries}


@pytest.fixture
def ran(monkeypatch):
    """The cells that a stub runner was given. It raises what `ran.faults` holds for its nth."""

    class Cells(list):
        faults: dict

    cells = Cells()
    cells.faults = {}

    def run(runner, cell):
        if fault := cells.faults.pop(len(cells), None):
            raise fault
        cells.append(cell)
        errors = {"latent": {"mse": 0.25}, "refined": {"mse": 0.125}}
        metrics = {"num_images": cell.num_images, "reconstruction": errors}
        write_json(runner._store.folder(cell) / "metrics.json", metrics)

    def inspect(path):
        return real(path) if path in DATA_SETS else real("mnist", path=path, identity=None)

    monkeypatch.setattr(Runner, "run", run)
    monkeypatch.setattr(data_sets, "inspect", inspect)
    return cells


def table_rows(path):
    lines = [line for line in path.read_text().splitlines() if line.startswith("|")]
    return [[text.strip() for text in line.split("|")[1:-1]] for line in lines]


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_plans_at_every_budget(name):
    experiment = EXPERIMENTS[name]
    for index, panel in enumerate(experiment.panels):
        assert set(experiment.smoke_rows) <= set(panel.rows)
        for column in panel.columns:
            assert not column.is_baseline or column.reads in BASELINES | COMPRESSED_CLASSIFIERS
        for budget in BUDGETS:
            assert len(entries(name, budget, index)) == len(panel.rows) * len(panel.columns)


def test_quick_is_the_default_preset_cut_short():
    config = entries("table3")[100, "csgan"].cell.config
    given = {"data": config.data, "image_shape": (28, 28, 1), "noise_std": 0.05}
    given |= {"steps": 2500, "restarts": 3, "classifier_examples": 3000, "paper_data": "mnist"}
    given |= {"validate_every": 500}
    assert config == Config.create(method="csgan", num_measurements=100, num_clean=0, **given)


@pytest.mark.parametrize("path", ["images", "celeb/fashion/images"])
def test_the_authors_settings_follow_the_data_set_and_not_its_path(path):
    def trained(experiment, panel, place):
        config = entries(experiment, "paper", panel, path=path)[place].cell.config
        assert Config.create(**dataclasses.asdict(config)) == config
        return config.latent_dim, config.search_rate, config.restarts, config.noise_std

    assert trained("table3", 0, (100, "csgan")) == (20, 1.0, 10, 0.05)
    assert trained("table3", 1, (100, "csgan")) == (100, 0.1, 10, 0.05)
    assert trained("table7", 1, (100, "contrastive")) == (20, 0.1, 10, 0.05)
    assert trained("table2", 0, (1000, "csgan")) == (100, 0.1, 2, 0.005)


def test_only_the_paper_budget_has_the_authors_contrastive_weight():
    for budget, weight in (("paper", 600), ("quick", 40)):
        row = entries("table7", budget)
        assert row[100, "contrastive"].cell.config.contrastive_weight == weight
        assert row[100, "csgan"].cell.config.contrastive_weight == 0


def test_the_default_method_keeps_its_own_preset_and_meets_the_same_noise():
    row = entries("table2", "paper")
    default, csgan = (row[1000, name].cell.config for name in ("default", "csgan"))
    assert (default.preset, csgan.preset) == ("default", "paper")
    assert default.noise_std == csgan.noise_std


def test_experiments_share_identical_cells():
    assert entries("table1")[0, "csgan"].cell.name == entries("table3")[200, "csgan"].cell.name
    assert entries("table4")[78, "dcgan"].cell.name == entries("table6")[78, "dcgan"].cell.name
    assert entries("poster3")[20, "vae"].cell.name == entries("poster5")[78, "elbo"].cell.name


def test_a_cell_is_named_by_its_budget_and_the_content_of_its_data():
    def name(budget="quick", **changes):
        return entries("table1", budget, **changes)[100, "csgan"].cell.name

    assert name() == name(path="moved")
    assert len({name(), name(fingerprint="other"), name("smoke"), name("paper")}) == 4


@pytest.mark.parametrize(("experiment", "runs"), [("figure1", 1), ("table4", 4)])
def test_dcgan_trains_once_unless_it_has_a_classifier(experiment, runs):
    cells = [entry.cell for (_, name), entry in entries(experiment).items() if name == "dcgan"]
    assert len({cell.run_name for cell in cells}) == runs
    assert len({cell.name for cell in cells}) == len(cells)


def test_printed_figures_appear_only_for_the_papers_data_and_on_our_scale():
    assert entries("table1")[8000, "csgan"].paper == 0.0124
    assert entries("table2")[32_000, "csgan"].paper == pytest.approx(0.0308 / 4)
    for others in (entries("table2", identity=None), entries("table5", identity="mnist")):
        assert all(entry.paper is None for entry in others.values())


def test_impossible_cells_say_why():
    assert "clean images" in entries("table1")[0, "dcgan"].impossible
    few = entries("table2", num_training=11_269)
    assert "11,269" in few[32_000, "csgan"].impossible
    assert few[4000, "csgan"].cell is not None
    unlabelled = entries("table7", has_labels=False)
    assert "labels" in unlabelled[10, "contrastive"].impossible
    assert unlabelled[10, "csgan"].cell is not None


def test_data_is_one_source_or_pairs():
    assert parse_data(None) == {name: name for name in ("mnist", "fashion_mnist", "celeb_a")}
    assert parse_data("some/a=b") == "some/a=b"
    assert parse_data("mnist=a,b,face=c.npz:x") == {"mnist": "a,b", "face": "c.npz:x"}


def test_a_lone_source_serves_the_data_set_it_is_most_like():
    def served(source):
        return list(assign("path", EXPERIMENTS["figure1"].data_sets, lambda _: source))

    assert served(real("fashion_mnist")) == ["fashion_mnist"]
    assert served(real("celeb_a", identity=None)) == ["celeb_a"]
    assert served(real("face", identity=None)) == ["mnist"]


def test_data_is_recognised_by_its_content(tmp_path, monkeypatch):
    images = np.random.default_rng(0).integers(0, 255, (2, 12, 6, 6), np.uint8)

    def identity(folder, images):
        (tmp_path / folder).mkdir()
        header = bytes([0, 0, 8, 3]) + np.array(images.shape[1:], ">u4").tobytes()
        for split, part in zip(("train", "t10k"), images, strict=True):
            (tmp_path / folder / f"{split}-images-idx3-ubyte").write_bytes(header + part.tobytes())
        return data_sets.inspect(str(tmp_path / folder)).identity

    known = published._Marks((6, 6, 1), 24, int(images[1].sum()))
    monkeypatch.setitem(published.PUBLISHED, "mnist", known)
    assert identity("shuffled", images[:, ::-1]) == "mnist"
    assert identity("mnist", images + 1) is None


def test_the_report_puts_ours_beside_the_papers(tmp_path, ran):
    (results,) = driver.reproduce("table1", "quick", tmp_path, rows=[0])
    header, _, first, second, *_ = table_rows(tmp_path / "table1-quick.md")
    assert header[:5] == ["NC", "DCGAN", "DCGAN, paper", "CSGAN", "CSGAN, paper"]
    assert first == ["0", "impossible", "", "0.25", "0.0299", "0.125"]
    assert second == ["100", "not run", "0.1138", "not run", "0.1053", "not run"]
    assert "Budget: `quick`" in (tmp_path / "table1-quick.md").read_text()
    assert json.loads((tmp_path / "table1-quick.json").read_text()) == results
    assert imread(tmp_path / "table1-quick.png").std() > 0


def test_stand_in_and_missing_data_are_marked(tmp_path, ran):
    (results,) = driver.reproduce("table3", "smoke", tmp_path, "digits")
    text = (tmp_path / "table3-smoke.md").read_text()
    assert "stands in for MNIST" in text and "No data" in text and ", paper" not in text
    assert [panel["stand_in"] for panel in results["panels"]] == [True, False]
    assert [cell.config.num_measurements for cell in ran] == [200, 200]


def test_an_interrupted_table_is_reported_and_continues(tmp_path, ran):
    ran.faults[2] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        driver.reproduce("table1", "quick", tmp_path, columns=["csgan"])
    column = [row[3] for row in table_rows(tmp_path / "table1-quick.md")[2:]]
    assert column == ["0.25", "0.25", "not run", "not run"]
    driver.reproduce("table1", "quick", tmp_path, columns=["csgan"])
    assert [cell.config.num_clean for cell in ran] == [0, 100, 1000, 8000]


def test_a_failed_cell_is_marked_and_the_others_run(tmp_path, ran):
    ran.faults[0] = InputError("The loss turned NaN.")
    with pytest.raises(InputError, match="NaN"):
        driver.reproduce("table1", "quick", tmp_path, rows=[100])
    assert table_rows(tmp_path / "table1-quick.md")[3][1::2] == ["failed", "0.25", "0.125"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--rows=7", "0, 100, 1000, 8000"),
        ("--columns=vae", "dcgan, csgan, default"),
        ("--data=minst=x", "no data set minst"),
        ("--data=mnist=", "mnist=PATH"),
        ("--data=face=x", "--data=mnist=PATH"),
        ("--data=no/such/folder", "does not exist"),
        ("--num_images=0", "1 or more"),
    ],
)
def test_a_fault_is_one_line_and_writes_nothing(tmp_path, capsys, flag, message):
    with pytest.raises(SystemExit):
        main(["--experiment=table1", "--data=sample", f"--output={tmp_path}", flag])
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not list(tmp_path.iterdir())


def test_a_real_cell_trains_once_and_draws_its_picture(tmp_path, capsys, monkeypatch):
    data, output = tmp_path / "faces.npy", tmp_path / "results"
    np.save(data, np.random.default_rng(0).integers(0, 256, (60, 14, 12), np.uint8))
    argv = ["--experiment=poster4", "--budget=smoke", f"--data={data}", f"--output={output}"]
    main(argv)
    results = json.loads((output / "poster4-smoke.json").read_text())
    (cell,) = results["panels"][0]["cells"]
    assert cell["status"] == "done" and np.isfinite(cell["ours"])
    assert (output / cell["run_dir"] / "result.json").exists()
    assert imread(output / "poster4-smoke.png").std() > 0
    assert "stand-in" in capsys.readouterr().out

    monkeypatch.delattr(Runner, "run")
    main(argv)
    assert json.loads((output / "poster4-smoke.json").read_text()) == results
