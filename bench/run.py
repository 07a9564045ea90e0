"""Runs Esker and its peers side by side, and prints the results. See docs/performance.md."""

import argparse
from pathlib import Path

from jobs import Jobs
from measure import ROOT
from planning import planning
from scoreboard import Scoreboard
from warm import warm
from workloads import Workloads

JOBS = [
    "export",
    "text",
    "zorder",
    "sort",
    "merge",
    "incremental",
    "lookup",
    "cells",
    "threads",
    "scaling",
    "large",
]
OWN_DATA = {"planning": planning, "warm": warm}
ALL = [*JOBS, *OWN_DATA]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", choices=ALL, help="all, if none is named")
    parser.add_argument("--peers", type=Path, required=True, help="the Python that has the peers")
    parser.add_argument("--work", type=Path, default=ROOT / "build" / "bench")
    parser.add_argument("--scale", type=float, default=1.0)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    board = Scoreboard()
    work = args.work.resolve()
    jobs = Jobs(Workloads(work, args.scale, args.seed), args.peers, args.rounds, board)
    for name in args.jobs or ALL:
        print(name, flush=True)
        if name in OWN_DATA:
            OWN_DATA[name](board, args.rounds)
        else:
            getattr(jobs, name)()
    print(f"\n{board.markdown()}")
    board.draw(work / "chart.svg")


if __name__ == "__main__":
    main()
