"""The page's table of counters, from a second run under `vgpu ncu`."""

import csv
import threading
from pathlib import Path

from vgpu.ci.bounded import Limits
from vgpu.ci.isolated import run_isolated
from vgpu.settings import Settings

_COUNTED, _ESTIMATED = "Counted", "Estimated by the cache and timing models"
_MOST_LAUNCHES = 8
_METRICS = {
    "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum": (_COUNTED, "Global load requests"),
    "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum": (_COUNTED, "Global load sectors"),
    "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum": (_COUNTED, "Global store requests"),
    "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum": (_COUNTED, "Global store sectors"),
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_ld.sum": (_COUNTED, "Bank conflicts, loads"),
    "l1tex__data_bank_conflicts_pipe_lsu_mem_shared_op_st.sum": (_COUNTED, "Bank conflicts, stores"),
    "lts__t_sector_hit_rate.pct": (_ESTIMATED, "L2 hit rate, %"),
    "dram__bytes_read.sum": (_ESTIMATED, "DRAM bytes read"),
    "gpu__time_duration.sum": (_ESTIMATED, "Time, ns"),
}


def measure(name: str, chosen: Settings, limits: Limits, folder: str, cancel: threading.Event) -> dict[str, object]:
    log = Path(folder, "counters.csv")
    options = ("--csv", "--print-units", "base", "--cache-control", "none", "-c", str(_MOST_LAUNCHES))
    words = ("ncu", *options, "--metrics", ",".join(_METRICS), "--log-file", str(log), name)
    run = run_isolated(words, chosen, limits, folder, cancel).run
    text = log.read_text(errors="replace") if log.is_file() else ""
    launches: dict[str, dict[str, str]] = {}
    for row in csv.DictReader(line for line in text.splitlines() if line.startswith('"')):
        launches.setdefault(row["ID"], {"kernel": row["Kernel Name"]})[row["Metric Name"]] = row["Metric Value"]
    if not launches:
        reason = f"It stopped at the {run.stopped} limit." if run.stopped else run.stderr.strip()[-500:]
        return {"counters": None, "counters_note": f"No kernel was counted. {reason}"}
    rows = [
        {
            "group": group,
            "label": label,
            "metric": metric,
            "values": [each.get(metric, "") for each in launches.values()],
        }
        for metric, (group, label) in _METRICS.items()
    ]
    return {"counters": {"kernels": [each["kernel"] for each in launches.values()], "rows": rows}}
