"""What the benchmarks share: the binary, and taking a command's cost."""

import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = str(ROOT / "target/release/wasmcrawl")
UNPACED = ["-sAUTOTHROTTLE_ENABLED=false", "-sROBOTSTXT_OBEY=false", "-sCONCURRENT_REQUESTS_PER_DOMAIN=64", "-LWARNING"]


def timed(words: list[str], given: str = "") -> tuple[dict[str, float], subprocess.CompletedProcess[str]]:
    """GNU time starts it, because a child of this process would count this one's memory in its peak."""
    with tempfile.NamedTemporaryFile("r") as usage:
        timer = ["time", "--quiet", "-o", usage.name, "-f", "%U %S %M"]
        process = subprocess.run(timer + words, cwd=ROOT, input=given, text=True, capture_output=True)
        user, system, kilobytes = map(float, usage.read().split())
    return {"cpu": user + system, "peak_mb": kilobytes / 1024}, process
