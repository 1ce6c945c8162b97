"""`vgpu ncu`. The program runs once; most forms of output are then made from its export."""

import csv
import html.parser
import json
import math
import re
from pathlib import Path

import pytest
from support.programs import build, run, vgpu

from vgpu.cli import main
from vgpu.profiler import results, summary
from vgpu.profiler.html.page import render
from vgpu.profiler.ncu.metrics import METRICS
from vgpu.profiler.ncu.sections import SECTIONS
from vgpu.profiler.selection import Request, Selection, Submitted, kernel_name

SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
CONFLICTS = "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum"
SOURCE = (Path(__file__).parent / "program.cu").read_text().splitlines()
COLUMN_LINE = next(number for number, line in enumerate(SOURCE, 1) if "the column" in line)


@pytest.fixture(scope="module")
def export(program, tmp_path_factory):
    path = tmp_path_factory.mktemp("ncu") / "saved"
    result = vgpu("ncu", "--quiet", "-o", path, program)
    assert (result.returncode, result.stderr) == (0, "")
    assert "status 0\n" in result.stdout
    return f"{path}.vgpu-prof"


@pytest.fixture
def shown(export, capsys):
    def show(*options):
        assert main(["ncu", "-i", export, *map(str, options)]) == 0
        return capsys.readouterr().out

    return show


def rows_of(text):
    return list(csv.DictReader(line for line in text.splitlines() if not line.startswith(("==", "status"))))


def test_text_is_laid_out_as_nsight_does_and_says_what_is_estimated(shown):
    text = shown("-k", "copy", "-c", 1, "--metrics", f"dram__bytes_read.sum,smsp__inst_executed.sum,{SECTORS}")
    assert re.search(r"^\[\d+\] program@127.0.0.1$", text, re.MULTILINE)
    assert (
        """
  copy(const float4 *, float4 *) (256, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 9.0
    Section: Command line profiler metrics
    ---------------------------------------------- ----------- ------------
    Metric Name                                    Metric Unit Metric Value
    ---------------------------------------------- ----------- ------------
    dram__bytes_read.sum                                 Mbyte         1.05
    l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum      sector       32,768
"""
        in text
    )
    assert "Estimated by a model: dram__bytes_read.sum.\n" in text
    assert "Counted in PTX instructions, where Nsight counts machine code: smsp__inst_executed.sum.\n" in text
    assert f"Counted: {SECTORS}.\n" in text


def test_csv_forms(shown):
    details = rows_of(shown("--csv", "--metrics", CONFLICTS))
    assert [row["Metric Value"] for row in details] == [f"{264 * 32 * 31:,}", "0", "0", "0"]
    assert details[1]["Kernel Name"] == "void transpose<1>(const float *, float *)"
    assert (details[1]["ID"], details[1]["Block Size"], details[1]["Grid Size"]) == ("1", "(32, 32, 1)", "(264, 1, 1)")
    units, *raw = rows_of(shown("--csv", "--page", "raw", "--metrics", "gpu__time_duration,regex:^dram__bytes_read"))
    assert (units["gpu__time_duration.max"], raw[3]["dram__bytes_read.sum"]) == ("ns", "1,048,576")
    summary = rows_of(shown("--csv", "--print-summary", "per-kernel", "--metrics", SECTORS))
    assert (summary[2]["Invocations"], summary[2]["Average"]) == ("2", "32,768.00")
    lines = rows_of(shown("--csv", "--page", "source", "-c", 1))
    assert [row["Source"].rpartition(":")[2] for row in lines if row["Conflicts"] == "261,888"] == [str(COLUMN_LINE)]


def test_the_default_sections_end_with_the_line_to_fix(shown):
    text = " ".join(shown("-c", 1).split())
    assert re.findall(r"Section: ([\w ]+?) -", text) == [
        "GPU Speed Of Light Throughput",
        "Launch Statistics",
        "Occupancy",
    ]
    assert "Theoretical Occupancy % 100" in text
    assert f"program.cu:{COLUMN_LINE}: Shared accesses have 32.0-way bank conflicts" in text


def test_every_metric_has_a_value_and_is_listed(export, capsys):
    kernel = results.load(export)[0]
    assert all(math.isfinite(metric.value(kernel)) and metric.value(kernel) >= 0 for metric in METRICS.values())
    assert {name for section in SECTIONS.values() for name in section.rows.values()} <= METRICS.keys()
    main(["ncu", "--query-metrics", "--query-metrics-mode", "all"])
    assert {line.split()[0] for line in capsys.readouterr().out.splitlines()} >= METRICS.keys()


def test_an_unknown_metric_among_known_ones_is_named(shown):
    text = shown("--metrics", f"dram__bytes_reed.sum,{SECTORS}")
    assert "There is no metric dram__bytes_reed.sum here. Did you mean 'dram__bytes_read.sum'?" in text
    assert "(!) n/a" in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metrics", "nothing.sum", "app"], "There is no metric nothing.sum"),
        (["-k", "regex:(", "app"], "--kernel-name regex:("),
        (["--section", "Ocupancy", "app"], "Did you mean 'Occupancy'"),
        (["--log-file", "/no/folder/log", "app"], "cannot write /no/folder/log"),
        (["-i", __file__], "was not written by `vgpu ncu --export`"),
        ([], "name a program"),
    ],
)
def test_bad_input_fails_before_anything_runs(options, message, capsys):
    assert main(["ncu", *options]) == 2
    assert message in capsys.readouterr().err


def test_options_reach_the_program_and_its_status_comes_back(program, tmp_path):
    options = ["--profile-from-start", "off", "-s", 1, "--cache-control", "none", "--gpu", "nvidia/t4"]
    options += ["--csv", "--metrics", "dram__bytes_read.sum", "--log-file", tmp_path / "log"]
    result, log = vgpu("ncu", *options, program, "fail"), (tmp_path / "log").read_text()
    assert (result.returncode, result.stdout) == (7, "status 0\n")
    assert [(row["Kernel Name"][:4], row["CC"], row["Metric Value"]) for row in rows_of(log)] == [("copy", "7.5", "0")]
    assert "nvidia/t4 is uncalibrated" in log
    assert "returned an error code (7)" in log


def test_a_saved_profile_of_version_1_opens_whole(capsys):
    path = Path(__file__).with_name("version_1.vgpu-prof")
    kernels = results.load(str(path))
    assert json.loads(results.dumps(kernels)) == json.loads(path.read_text())
    assert kernels[0].counted["absent"] == kernels[0].lines[0].estimated["absent"] == 0
    assert main(["ncu", "-i", str(path), "--set", "full"]) == 0
    assert "Executed Instructions" in capsys.readouterr().out
    assert "Roofline" in render(kernels)


def test_selection():
    symbols = ["_Z1aPf", "_ZN2ns2abILi2EEEvPKf", "_Z1aPf", "plain", "_Z1aPf"]

    def chosen(**fields):
        selection = Selection(Request(**fields))
        return [
            number
            for number, symbol in enumerate(symbols)
            if selection.wants(Submitted(symbol, number % 2, 7, (), None))
        ]

    assert [kernel_name(symbol, "function") for symbol in symbols[:2]] == ["a", "ab"]
    assert chosen(kernel="a") == [0, 2, 4]
    assert chosen(kernel="regex:^a", skip=1, limit=2) == [1, 2]
    assert chosen(kernel="a", skip_before_match=1) == [2, 4]
    assert chosen(kernel="regex:ns::ab<2>", name_base="demangled") == [1]
    assert chosen(devices=(1,)) == [1, 3]


def test_counters_add_up_launches_on_standard_error(program):
    result = run("--counters", program)
    assert (result.returncode, result.stdout) == (0, "status 0\n")
    copies = " ".join(result.stderr.partition("copy(")[2].split())
    assert "2 launches, grid 256, block 256 Counted global loads 4,096 requests, 65,536 sectors: 16.0 each" in copies
    assert "Estimated time" in copies


class Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def test_the_html_report_is_self_contained_and_keeps_the_users_text_as_text(export, shown, tmp_path):
    shown("--html", tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text())
    assert page.tags.count("svg") == 3 + 2  # a copy has no roofline
    assert SOURCE[COLUMN_LINE - 1] in page.text
    links = {value for name, value in page.attributes if name in ("href", "src")}
    assert links and links <= {f"#{value}" for name, value in page.attributes if name == "id"}

    kernel, text = results.load(export)[0], '"><script>alert(1)</script>'
    kernel.name = kernel.origin["program"] = kernel.gpu["name"] = text
    for line in kernel.lines:
        line.file = text
    assert "script" not in [*page.tags, *Page(render([kernel])).tags]


@pytest.mark.slow
def test_kernels_launched_from_the_device_are_profiled():
    program = build(Path(__file__).parent / "family.cu", "-rdc=true", "-arch=compute_80", "-lcudadevrt")
    result = vgpu("ncu", "--csv", "--metrics", "launch__grid_size", program)
    assert [(row["Kernel Name"][:5], row["Metric Value"]) for row in rows_of(result.stdout)] == [
        ("paren", "1"),
        ("child", "3"),
    ]


@pytest.mark.parametrize(("sides", "shown"), [((32, 1, 16), "32x1x16"), ((1, 1, 1), "1"), ((4, 11, 1), "4x11")])
def test_the_summary_leaves_out_only_the_last_sides_of_one(export, sides, shown):
    kernel = results.load(export)[0]
    kernel.grid = sides
    assert f"grid {shown}," in summary.shape(kernel)
