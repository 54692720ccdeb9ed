"""How often `diagnose` names a planted fault.

python -m benchmarks.diagnosis [first] [second] [rare] [losses] [--seed 0]
"""

import argparse
import warnings

import pandas as pd

from benchmarks import planted, planted_hard
from sklearn_deepeval import diagnose

SETS = {
    "first": planted.FIRST,
    "second": planted.SECOND,
    "rare": planted_hard.RARE,
    "losses": planted_hard.LOSSES,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("sets", nargs="*", default=list(SETS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # Undertrained models say that they have not converged.

    rows = []
    for name in options.sets:
        for fault, cases in SETS[name].items():
            for estimator, source, *scoring in cases:
                result = diagnose(
                    estimator, *source(options.seed), scoring=scoring[0] if scoring else None
                )
                rows.append({"set": name, "fault": fault, "right": result.verdict == fault})
                if result.verdict != fault:
                    print(f"Planted {fault}, found {result.verdict}: {estimator}")
                    print(" ", *result.evidence[:2], flush=True)
    table = pd.DataFrame(rows)
    counts = table.groupby(["set", "fault"], sort=False)["right"]
    print(counts.agg(lambda right: f"{right.sum()}/{len(right)}").unstack().to_markdown())
    print(f"{table['right'].sum()} of {len(table)} are right.")


if __name__ == "__main__":
    main()
