#!/usr/bin/env python3
"""Fits the model that finds a page's main content, and writes host/document/content/model.txt.

    cargo build --release --example content_features
    scripts/fit_content.py FOLDER

FOLDER is a checkout of WCXB (github.com/Murrough-Foley/web-content-extraction-benchmark, by Murrough Foley,
CC BY 4.0). Only its `dev` pages are read. The score that it prints is cross-validated by site: each page is
scored by a model that was fitted on no page of its site. The model that it writes is fitted on all.
It needs numpy, scipy and scikit-learn.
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
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy  # type: ignore[import-not-found]
from scipy.sparse import csr_matrix  # type: ignore[import-untyped]
from scipy.special import expit  # type: ignore[import-untyped]
from sklearn.linear_model import LogisticRegression  # type: ignore[import-not-found]
from sklearn.preprocessing import normalize  # type: ignore[import-not-found]

ROOT = Path(__file__).resolve().parent.parent
FEATURES = 180
KINDS = ("article", "documentation", "forum", "listing", "product", "service")
UNITS = 32
FOLDS = 4
STEPS = 8000
BATCH = 256
DROPOUT = 0.15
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
    """Returns each page's JSON, and a row for each of their blocks: its score, whether it is kept, and its features."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model").write_text("\n".join(model))
        command = [tool, Path(scratch, "model"), Path(scratch, "rows"), *(page.path for page in pages)]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
        return lines, numpy.fromfile(Path(scratch, "rows"), "<f4").reshape(-1, 2 + FEATURES)


def words_of(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def runs(words: tuple[str, ...], length: int) -> list[tuple[str, ...]]:
    return list(zip(*(words[start:] for start in range(length)), strict=False))


def evidence(blocks: list[tuple[str, ...]], gold: str) -> list[float]:
    """Returns how much of each block is a line of the true content, or is in a run of words that the content has."""
    known, lines = set(runs(words_of(gold), 3)), {words_of(line) for line in gold.splitlines()}
    words = tuple(word for block in blocks for word in block)
    is_known = [False, False, *(run in known for run in runs(words, 3)), False, False]
    found, start = [], 0
    for block in blocks:
        covered = sum(any(is_known[place : place + 3]) for place in range(start, start + len(block)))
        found.append(max(covered / max(len(block), 1), 0.8 * (bool(block) and block in lines)))
        start += len(block)
    return found


def label(described: list[Any], gold: str) -> list[float]:
    """Returns how much of each block is in the page's true content.

    Each word of the content goes to one block. Of several copies, the one in the likeliest surroundings takes it.
    """
    blocks, left = [words_of(block["text"]) for block in described], Counter(words_of(gold))
    found = evidence(blocks, gold)
    around = numpy.convolve([0.0, *found], numpy.ones(7) / 7)[4:]
    claims = [
        min(1, len(block) / 8) * own + 0.5 * (own + near) - 0.3 * about["is_hidden"]
        for block, own, near, about in zip(blocks, found, around, described, strict=False)
    ]
    labels = [0.0] * len(blocks)
    for index in sorted(range(len(blocks)), key=lambda index: -claims[index]):
        if not blocks[index]:
            labels[index] = around[index]
        elif found[index] > 0.2:
            taken = Counter(blocks[index]) & left
            left.subtract(taken)
            labels[index] = min(1, 2 * found[index]) * taken.total() / len(blocks[index])
    return labels


def f1(page: Page, blocks: list[tuple[str, ...]], kept: Any) -> float:
    ours, gold = Counter(chain.from_iterable(compress(blocks, kept))), Counter(words_of(page.gold))
    return 2 * (ours & gold).total() / (ours.total() + gold.total()) if ours or gold else 1.0


def weigh(page: Page, blocks: list[tuple[str, ...]], kept: Any) -> Any:
    """Returns how far each block can change the page's F1, given those that are kept.

    A page that scores badly counts for less, since its true content is often cut short. One with none is left out.
    """
    sizes, truth = numpy.array([len(block) for block in blocks]), len(words_of(page.gold))
    return bool(truth) * (0.3 + f1(page, blocks, kept)) * 1.5 * (sizes + 1) / max(truth + sizes @ kept, 200)


def all_words(found: Any) -> set[str]:
    lists = [found["words"], *(words for _, words in found["containers"])]
    lists += [block["words"] + block["heading"] for block in found["blocks"]]
    return {word for words in lists for word in words}


def sparse(rows: list[list[int]], width: int) -> Any:
    ends = numpy.cumsum([0, *map(len, rows)])
    columns = numpy.fromiter((column for row in rows for column in row), "i4")
    counts = csr_matrix((numpy.ones(len(columns), "f4"), columns, ends), shape=(len(rows), width))
    counts.sum_duplicates()
    return counts


def count_words(pages: list[Page], described: list[Any]) -> tuple[list[str], Any, Any]:
    """Returns the common words, which are in and around each block, and which of them each page has."""
    sites, on_pages = defaultdict(set), [all_words(found) for found in described]
    for page, on_page in zip(pages, on_pages, strict=True):
        for word in on_page:
            sites[word].add(page.site)
    common = [word for word in sorted(sites) if len(sites[word]) >= MIN_SITES * (4 if word.startswith('"') else 1)]
    places = {word: place for place, word in enumerate(common)}

    def placed(words: Any) -> set[int]:
        return {places[word] for word in words if word in places}

    rows = []
    for found in described:
        paths: list[set[int]] = []
        sections: list[list[int]] = []
        for parent, words in found["containers"]:
            paths.append((paths[parent] if paths else set()) | placed(words))
        for block in found["blocks"]:
            sections.append([*([] if block["under"] is None else sections[block["under"]]), *placed(block["heading"])])
            rows.append([*paths[block["container"]], *sections[-1], *placed(block["words"])])
    return (
        common,
        sparse(rows, len(common)),
        normalize(sparse([list(placed(words)) for words in on_pages], len(common))),
    )


def fit_words(words: list[str], counts: Any, labels: Any, weights: Any, on_pages: Any, kinds: Any) -> list[str]:
    content = LogisticRegression(C=0.5, fit_intercept=False, max_iter=60).fit(counts, labels > 0.5, weights)
    of_kinds = LogisticRegression(C=30, fit_intercept=False, max_iter=60).fit(on_pages, kinds)
    rows = zip(words, content.coef_[0], of_kinds.coef_.T, strict=True)
    return [" ".join([f"word {word} {weight:.2f}", *(f"{one:.1f}" for one in more)]) for word, weight, more in rows]


def fit_network(rows: Any, labels: Any, weights: Any) -> str:
    """Fits by Adam with weight decay, on standardized features of which a share is dropped in each step."""
    random = numpy.random.default_rng(1)
    batches = random.choice(len(rows), (STEPS, BATCH), p=weights / weights.sum())
    sample = rows[batches[:100].ravel()]
    mean, spread = sample.mean(0), sample.std(0) + 0.2
    inputs, outputs = random.normal(0, 0.04, (FEATURES, UNITS)).astype("f4"), random.normal(0, 0.2, UNITS).astype("f4")
    biases = numpy.zeros(UNITS, "f4")
    parameters = [(one, numpy.zeros_like(one), numpy.zeros_like(one)) for one in (inputs, biases, outputs)]
    for step, batch in enumerate(batches):
        seen = (rows[batch] - mean) / spread * (random.random((BATCH, FEATURES), "f4") > DROPOUT) / (1 - DROPOUT)
        hidden = numpy.maximum(seen @ inputs + biases, 0)
        errors = (expit(hidden @ outputs) - labels[batch]) / BATCH
        blame = numpy.outer(errors, outputs) * (hidden > 0)
        for (values, drift, square), slope in zip(
            parameters, (seen.T @ blame, blame.sum(0), errors @ hidden), strict=True
        ):
            drift += 0.1 * (slope - drift)
            square += 0.01 * (slope * slope - square)
            values[...] -= 0.003 * (1 - step / STEPS) * (drift / (numpy.sqrt(square) + 1e-8) + 0.4 * values)
    inputs = numpy.round(inputs / spread[:, None], 4)
    numbers = numpy.concatenate([biases - mean @ inputs, outputs, inputs.ravel()])
    return " ".join(["network", *(f"{round(float(number), 4):g}" for number in numbers)])


def report(title: str, pages: list[Page], texts: list[list[tuple[str, ...]]], kept: list[Any]) -> None:
    scores = defaultdict(list)
    for page, blocks, flags in zip(pages, texts, kept, strict=True):
        scores[page.kind].append(f1(page, blocks, flags))
        scores["all"].append(scores[page.kind][-1])
    print(f"{title}:", ", ".join(f"{kind} {statistics.mean(f1s):.4f}" for kind, f1s in sorted(scores.items())))


def fit(tool: Path, pages: list[Page]) -> list[str]:
    """Fits the weights of words, and then the network on the scores that they give to unseen sites."""
    pages = sorted(pages, key=lambda page: page.fold)
    described = [json.loads(line) for line in describe(tool, [], pages)[0]]
    texts = [[words_of(block["text"]) for block in found["blocks"]] for found in described]
    sizes = [len(blocks) for blocks in texts]
    labelled = [
        numpy.array(label(found["blocks"], page.gold), "f4") for page, found in zip(pages, described, strict=True)
    ]
    labels, weights = numpy.concatenate(labelled), numpy.concatenate(list(map(weigh, pages, texts, labelled)))
    page_folds = numpy.array([page.fold for page in pages])
    folds = numpy.repeat(page_folds, sizes)
    kinds = numpy.array([KINDS.index(page.kind.replace("collection", "listing")) for page in pages])
    words, counts, on_pages = count_words(pages, described)
    # The last model leaves out no fold.
    models = []
    for fold in range(FOLDS + 1):
        used, seen = folds != fold, page_folds != fold
        models.append(
            [HEADER, *fit_words(words, counts[used], labels[used], weights[used], on_pages[seen], kinds[seen])]
        )

    def cross_validate(title: str) -> tuple[Any, list[Any]]:
        parts = [describe(tool, models[fold], [page for page in pages if page.fold == fold]) for fold in range(FOLDS)]
        rows = numpy.concatenate([part for _, part in parts])
        kept = numpy.split(rows[:, 1], numpy.cumsum(sizes)[:-1])
        report(title, pages, texts, kept)
        return rows[:, 2:], kept

    features, kept = cross_validate("F1 by words alone")
    # Boilerplate counts for a little more, since the choice of blocks rather keeps one that is in doubt.
    weights = numpy.concatenate(list(map(weigh, pages, texts, kept))) * (1.15 - 0.15 * labels)
    for fold, model in enumerate(models):
        model.append(fit_network(features, labels, weights * (folds != fold)))
    cross_validate("F1")
    return models[FOLDS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tool", type=Path, default=ROOT / "target/release/examples/content_features")
    parser.add_argument("--output", type=Path, default=ROOT / "host/document/content/model.txt")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        model = fit(args.tool, list(read_pages(args.folder, Path(scratch))))
    args.output.write_text("\n".join(model) + "\n")


if __name__ == "__main__":
    main()
