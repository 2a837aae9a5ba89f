"""The default run's digits claims, beside the same claims as plain pytest. Takes half an hour."""

import sys
import tempfile

from scratch import ROOT, timed


def main() -> None:
    """Give "ours" or "plain" to run one side only."""
    with tempfile.TemporaryDirectory() as reports:
        sides = {
            "ours": (ROOT, "claims/", "-m", "digits", f"--claims-report={reports}"),
            "plain": (ROOT / "benchmarks" / "plain",),
        }
        for name in sys.argv[1:] or sides:
            run = timed(*sides[name], "-n", "2", variables={"OMP_NUM_THREADS": "1"})
            print(f"{name}: {run.seconds:.0f} s, exit code {run.code}")


if __name__ == "__main__":
    main()
