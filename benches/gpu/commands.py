"""Runs stackmill in a scratch folder, and reads what it wrote."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 180


@dataclass
class Stackmill:
    executable: Path
    folder: Path
    attention: str = "fused"

    def attempt(self, *arguments: str, device: str = "cuda") -> subprocess.CompletedProcess[str]:
        command = [str(self.executable), *arguments, f"--device={device}", f"--attention={self.attention}"]
        return subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE_SECONDS)

    def call(self, *arguments: str, device: str = "cuda") -> None:
        done = self.attempt(*arguments, device=device)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(arguments)} ended with {done.returncode}: {done.stderr[-2000:]}")

    def curve(self, stage_folder: str, figure: str) -> list[float]:
        lines = map(json.loads, (self.folder / stage_folder / "metrics.jsonl").read_text().splitlines())
        return [line[figure] for line in lines if figure in line]
