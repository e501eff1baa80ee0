"""What the benchmarks share: the binary, and taking a command's cost."""

import resource
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BINARY = str(ROOT / "target/release/wasmcrawl")
UNPACED = ["-sAUTOTHROTTLE_ENABLED=false", "-sROBOTSTXT_OBEY=false", "-sCONCURRENT_REQUESTS_PER_DOMAIN=64", "-LWARNING"]


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed(words: list[str], given: str = "") -> tuple[dict[str, float], subprocess.CompletedProcess[str]]:
    """GNU time takes the peak, because a child of this process would count this one's memory in its own."""
    with tempfile.NamedTemporaryFile("r") as peak:
        timer, before = ["time", "--quiet", "-o", peak.name, "-f", "%M"], children_cpu()
        process = subprocess.run(timer + words, cwd=ROOT, input=given, text=True, capture_output=True)
        return {"cpu": children_cpu() - before, "peak_mb": int(peak.read()) / 1024}, process
