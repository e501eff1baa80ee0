#!/usr/bin/env python3
"""Fits the model that finds a page's main content, and writes host/document/content/model.txt.

    cargo build --release --example content_features
    scripts/fit_content.py FOLDER

FOLDER is a checkout of WCXB (github.com/Murrough-Foley/web-content-extraction-benchmark, by Murrough Foley,
CC BY 4.0). Only its `dev` pages are read, and those of a fifth of its sites are held out to check the result.
It needs numpy, scipy, scikit-learn and lightgbm.
"""

import argparse
import gzip
import json
import re
import statistics
import subprocess
import tempfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lightgbm  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]
from scipy.sparse import csr_matrix  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-not-found]

ROOT = Path(__file__).resolve().parent.parent
FEATURES = 128
DEPTH = 5
TREES = (40, 80)
FOLDS = 4
# A word gets a weight only if this many sites use it, so that none stands for a site.
MIN_SITES = 15
HEADER = "# Written by scripts/fit_content.py. Fitted on WCXB, by Murrough Foley (CC BY 4.0)."


@dataclass
class Page:
    path: Path
    site: str
    kind: str
    gold: str

    @property
    def is_held_out(self) -> bool:
        return zlib.crc32(self.site.encode()) % 5 == 0

    @property
    def fold(self) -> int:
        return zlib.crc32(self.site.encode()) // 5 % FOLDS


def read_pages(folder: Path, scratch: Path) -> Iterator[Page]:
    for name, about in json.loads((folder / "metadata.json").read_text())["files"].items():
        if about["split"] == "dev":
            truth = json.loads((folder / f"dev/ground-truth/{name}.json").read_text())["ground_truth"]
            path = scratch / f"{name}.html"
            path.write_bytes(gzip.decompress((folder / f"dev/html/{name}.html.gz").read_bytes()))
            site = (about.get("domain") or name).removeprefix("www.")
            yield Page(path, site, about["page_type"], truth.get("main_content") or "")


def describe(tool: Path, model: list[str], pages: list[Page]) -> tuple[list[bytes], Any]:
    """Returns each page's JSON, and the features of all their blocks."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model").write_text("\n".join(model))
        command = [tool, Path(scratch, "model"), Path(scratch, "rows"), *(page.path for page in pages)]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        return lines, numpy.fromfile(Path(scratch, "rows"), "<f4").reshape(-1, FEATURES)


def words_of(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def runs(words: tuple[str, ...], length: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(length)), strict=False))


def label(texts: list[str], gold: str) -> tuple[list[float], list[float]]:
    """Returns how much of each block is in the page's true content, and how much the block counts in the fit."""
    blocks, truth = [words_of(text) for text in texts], words_of(gold)
    copies, lines = Counter(blocks), Counter(words_of(line) for line in gold.splitlines())
    known = Counter(run for length in (1, 2, 3) for run in runs(truth, length))
    labels: list[float | None] = []
    for block in blocks:
        if len(block) > 3:
            found = [min(1, known[run] / copies[block]) for run in runs(block, 3)]
            labels.append(min(1, max(0, 1.5 * sum(found) / len(found) - 0.3)))
        elif block and lines[block]:
            labels.append(min(1, lines[block] / copies[block]))
        else:
            labels.append(None if known[block] or not block else 0)
    # A few words may be in the content by chance, so the blocks around them decide.
    before, after = carried(labels), carried(labels[::-1])[::-1]
    filled = [0.8 * min(pair) + 0.2 * max(pair) for pair in zip(before, after, strict=True)]
    scale = max(len(truth), 150, sum(map(len, blocks)) / 8)
    return filled, [(len(block) + 1) / scale for block in blocks]


def carried(labels: list[float | None]) -> list[float]:
    filled = [0.0]
    for value in labels:
        filled.append(filled[-1] if value is None else value)
    return filled[1:]


def count_words(pages: list[Page], described: list[Any]) -> tuple[list[str], Any]:
    """Returns the common words, and how often each is in each block's text and the markup around it."""
    sites = defaultdict(set)
    for page, found in zip(pages, described, strict=True):
        for words in [container[1] for container in found["containers"]] + [block[2] for block in found["blocks"]]:
            for word in words:
                sites[word].add(page.site)
    needed = {word: MIN_SITES * (4 if word.startswith('"') else 1) for word in sites}
    places = {word: place for place, word in enumerate(w for w in sorted(sites) if len(sites[w]) >= needed[w])}
    columns: list[int] = []
    ends = [0]
    for found in described:
        paths: list[list[int]] = []
        for parent, words in found["containers"]:
            paths.append((paths[parent] if paths else []) + [places[word] for word in words if word in places])
        for _, container, words, _ in found["blocks"]:
            columns += paths[container] + [places[word] for word in words if word in places]
            ends.append(len(columns))
    counts = csr_matrix((numpy.ones(len(columns), "f4"), columns, ends), shape=(len(ends) - 1, len(places)))
    counts.sum_duplicates()
    return list(places), counts


def fit_words(words: list[str], counts: Any, labels: Any, weights: Any) -> list[str]:
    fitted = LogisticRegression(C=0.5, fit_intercept=False, max_iter=60).fit(counts, labels > 0.5, weights)
    pairs = zip(words, fitted.coef_[0], strict=True)
    return [f"word {word} {weight:.2f}" for word, weight in pairs if abs(weight) >= 0.015]


def fit_trees(number: int, rows: Any, labels: Any, weights: Any) -> list[str]:
    options = {
        "objective": "cross_entropy",
        "boost_from_average": False,
        "max_depth": DEPTH,
        "num_leaves": 1 << DEPTH,
        "learning_rate": 7 / TREES[number],
        "feature_fraction": 0.35,
        "min_sum_hessian_in_leaf": 1.0,
        "lambda_l2": 5,
        "max_bin": 63,
        "num_threads": 1,
        "seed": 1,
        "verbose": -1,
    }
    booster = lightgbm.train(options, lightgbm.Dataset(rows, labels, weight=weights), TREES[number])
    lines = []
    for tree in booster.dump_model()["tree_info"]:
        level, fields = [tree["tree_structure"]], []
        for _ in range(DEPTH):
            fields += [f"{node.get('split_feature', 0)} {node.get('threshold', 0):.4g}" for node in level]
            level = [node.get(side, node) for node in level for side in ("left_child", "right_child")]
        lines.append(" ".join([f"tree {number}", *fields, *(f"{node['leaf_value']:.3f}" for node in level)]))
    return lines


def fit(tool: Path, pages: list[Page]) -> list[str]:
    """Fits each step on scores that the steps before it gave to pages that they had not seen."""
    pages = sorted(pages, key=lambda page: page.fold)
    described = [json.loads(line) for line in describe(tool, [], pages)[0]]
    pairs = list(zip(pages, described, strict=True))
    labelled = [label([block[0] for block in found["blocks"]], page.gold) for page, found in pairs]
    labels, weights = (numpy.concatenate(column) for column in zip(*labelled, strict=True))
    folds = numpy.array([page.fold for page, found in pairs for _ in found["blocks"]])
    # The last model leaves out no fold.
    models: list[list[str]] = [[HEADER] for _ in range(FOLDS + 1)]

    def extend(fold: int, step: Callable[..., list[str]], first: Any, inputs: Any) -> None:
        models[fold] += step(first, inputs[folds != fold], labels[folds != fold], weights[folds != fold])

    words, counts = count_words(pages, described)
    for fold in range(FOLDS + 1):
        extend(fold, fit_words, words, counts)
    for number in range(len(TREES)):
        parts = [describe(tool, models[fold], [p for p in pages if p.fold == fold])[1] for fold in range(FOLDS)]
        rows = numpy.concatenate(parts)
        for fold in range(FOLDS + 1) if number + 1 < len(TREES) else [FOLDS]:
            extend(fold, fit_trees, number, rows)
    return models[FOLDS]


def report(title: str, tool: Path, model: list[str], pages: list[Page]) -> None:
    scores = defaultdict(list)
    for page, line in zip(pages, describe(tool, model, pages)[0], strict=True):
        ours = Counter(words_of(" ".join(block[0] for block in json.loads(line)["blocks"] if block[3])))
        gold = Counter(words_of(page.gold))
        f1 = 2 * (ours & gold).total() / (ours.total() + gold.total()) if ours or gold else 1.0
        scores["all"].append(f1)
        scores[page.kind].append(f1)
    means = ", ".join(f"{kind} {statistics.mean(found):.3f}" for kind, found in sorted(scores.items()))
    print(f"F1 on {len(pages)} {title} pages: {means}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tool", type=Path, default=ROOT / "target/release/examples/content_features")
    parser.add_argument("--output", type=Path, default=ROOT / "host/document/content/model.txt")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        pages = list(read_pages(args.folder, Path(scratch)))
        fitted = [page for page in pages if not page.is_held_out]
        model = fit(args.tool, fitted)
        args.output.write_text("\n".join(model) + "\n")
        report("fitted", args.tool, model, fitted)
        report("held-out", args.tool, model, [page for page in pages if page.is_held_out])


if __name__ == "__main__":
    main()
