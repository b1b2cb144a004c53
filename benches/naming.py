"""What names, versions, `--code` and `--names` cost over `small`'s tagging alone, on real issues and on one thread.

DATA names the folder of real data, and EXAMPLES that of the built probes.
"""

import json
import os
import statistics
import subprocess
import tempfile
from pathlib import Path

import pyarrow.parquet as pq

ROUNDS, ISSUES_IN_ROUND, USERS_NAMES = 5, 500, 1000


def main(names: Path) -> None:
    names.write_text("name,type,aliases\n" + "".join(f"Acme{at},Library,acme {at} kit\n" for at in range(USERS_NAMES)))
    bodies = pq.read_table(Path(os.environ["DATA"], "text/github-issues.parquet"))["body"].drop_null().to_pylist()
    command, rounds = [Path(os.environ["EXAMPLES"], "naming"), names], []
    for first in range(ROUNDS):
        texts = "".join(json.dumps(body) + "\n" for body in bodies[first :: len(bodies) // ISSUES_IN_ROUND])
        environment = os.environ | {"RAYON_NUM_THREADS": "1"}
        rounds.append(json.loads(subprocess.check_output(command, input=texts, text=True, env=environment)))
    costs = [100 * own["naming"] / own["tagging"] for own in rounds]
    print(f"Names, versions and code, with {USERS_NAMES} names of the user's, on {ISSUES_IN_ROUND} issues a round")
    print(f"  {statistics.median(costs):.1f}% over tagging (median of {ROUNDS}, {min(costs):.1f} to {max(costs):.1f})")
    print(f"  {1000 * statistics.median(own['start'] for own in rounds):.0f} ms at the start")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary, "names.csv"))
