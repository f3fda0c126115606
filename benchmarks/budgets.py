"""Measured peak memory and disk against the plan, at the smallest --memory that is accepted."""

import re

import numpy as np
import pandas as pd
import zarr
from scipy import sparse
from scipy.spatial.distance import pdist, squareform

import measure
import shapes
from isodask.settings.methods import COMPARED_METHODS, METHODS


def at_the_limit(path, *words, command="embed", output="ours.npy"):
    job, limit = [command, path, "-o", output, *words], 100
    while True:
        try:
            plan = measure.isodask(*job, "--memory", f"{limit}MB", "--dry-run").summary
            run = measure.isodask(*job, "--memory", f"{limit}MB")
            break
        except RuntimeError as error:
            need = re.search(r"needs about ([\d.]+) ([MG])B of memory(.*is left)?", str(error))
            if not need:
                raise
            size = float(need[1]) * (1000 if need[2] == "G" else 1) + (180 if need[3] else 0)
            limit = max(limit + 10, int(size * 1.01) + 2)
    disk = run.summary["store_bytes"]
    verdict = "ok" if run.peak <= limit * 1e6 and disk <= plan["disk"] else "MISSED"
    cells = (
        path,
        " ".join(map(str, words)),
        limit,
        round(run.peak / 1e6),
        f"{disk / plan['disk']:.2f}",
    )
    print("|", " | ".join(map(str, cells)), f"| {run.seconds:.0f} s | {verdict} |")


def header():
    print("| input | options | --memory, MB | peak, MB | disk / plan | time | |")


def every_method(path):
    np.save("labels.npy", np.argsort(np.load(path).sum(axis=1)).argsort() * 4 // len(np.load(path)))
    header()
    for method in COMPARED_METHODS:
        at_the_limit(
            path, "--method", method, *["--labels", "labels.npy"] * METHODS[method].supervised
        )


def roll(given):
    every_method(measure.make("noisy", 20_000, given))


def images(given):
    every_method(measure.make("fashion", 8000, given))


def larger_than_memory(given):
    random = np.random.default_rng(0)
    for name, count, features in ("wide", 25_000, 6000), ("tall", 2_000_000, 100):
        rows = np.lib.format.open_memmap(f"{name}.npy", "w+", np.float32, (count, features))
        mixing = random.normal(size=(3, features))
        for part in np.array_split(rows, 100):
            part[:] = random.normal(size=(len(part), 3)) * [3, 2, 1] @ mixing
            part += random.standard_normal(part.shape, np.float32) / 10
        np.save(f"{name}-labels.npy", rows[:, 0] > 0)
    header()
    at_the_limit("wide.npy", "--method", "pca")
    tall = np.load("tall.npy", mmap_mode="r")
    zarr.create_array("tall.zarr", data=tall, chunks=(50_000, 50))
    pd.DataFrame(tall).add_prefix("x").to_parquet("tall.parquet")
    at_the_limit("tall.zarr", "--method", "pca")
    at_the_limit("tall.parquet", "--method", "mds")
    at_the_limit("tall.npy", "--method", "pca", "--scale", "standard")
    at_the_limit("tall.npy", "--method", "lda", "--labels", "tall-labels.npy")
    at_the_limit("wide.npy", "--landmarks", 100, "--save-model", "m")


def options(given):
    path, small = measure.make("roll", 200_000, given), measure.make("gaussian", 4000, given)
    noisy = measure.make("noisy", 200_000, given)
    sparse.save_npz("sparse.npz", sparse.random_array((5000, 20_000), density=0.003, rng=0).tocsr())
    np.save("labels.npy", np.load(small)[:, 0] > 0)
    header()
    at_the_limit(path, "--landmarks", 256, "--plot", "p.png", output="ours.csv")
    for k in 10, 40:
        at_the_limit(noisy, "--landmarks", 64, "--method", "snn-isomap", "-k", k)
    at_the_limit(path, "--method", "le")
    at_the_limit(path, "--method", "lle")
    at_the_limit(small, "-d", 20, "--report", "r.html", "--graph", "g.graphml")
    at_the_limit(small, "-d", 50)
    at_the_limit(small, "--method", "mds", "--metric", "manhattan")
    at_the_limit(small, "--path-method", "dijkstra")
    at_the_limit(small, "--radius", 2.5)
    at_the_limit("sparse.npz", "--metric", "cosine")
    at_the_limit("sparse.npz", "--method", "pca", "-d", 50)
    at_the_limit(measure.make("gaussian", 1000, given), "-d", 20)
    at_the_limit(measure.make("components", 100_000, given), "--landmarks", 4096)
    at_the_limit(measure.make("branches", 24_000, given))
    at_the_limit(small, "--labels", "labels.npy", "--evaluate")


def assessed(given):
    roll, images = measure.make("noisy", 100_000, given), measure.make("fashion", 8000, given)
    sparse.save_npz("sparse.npz", sparse.random_array((5000, 20_000), density=0.003, rng=0).tocsr())
    np.save("labels.npy", np.load(images)[:, 400] > 100)
    header()
    for method in "isomap", "snn-isomap":
        at_the_limit(roll, "--assess", "--method", method, "--landmarks", 256)
    for method in "pca", "le", "lle":
        at_the_limit(roll, "--assess", "--method", method)
    at_the_limit(images, "--assess", "-d", 30)
    at_the_limit(images, "--assess", "--method", "pca")
    at_the_limit(images, "--assess", "--method", "s-isomap", "--labels", "labels.npy")
    at_the_limit(measure.make("gaussian", 4000, given), "--assess", "--radius", 2.5)
    at_the_limit("sparse.npz", "--assess", "--metric", "cosine")


def stress(given):
    random = np.random.default_rng(0)
    communities = shapes.communities(10_000, random)
    sparse.save_npz("sparse.npz", communities)
    np.save("dense.npy", communities.toarray())
    gaps = squareform(
        np.where(random.random(4000 * 3999 // 2) < 0.2, np.nan, pdist(random.random((4000, 3))))
    )
    np.save("gaps.npy", gaps)
    header()
    for method in "stress-mds", "nmds":
        for count in 1000, 6000, 12_000:
            at_the_limit(
                measure.make("components", count, given), "--method", method, "--starts", 4
            )
        at_the_limit(
            measure.make("roll", 500_000, given), "--method", method, "--landmarks", "auto"
        )
    at_the_limit(measure.make("fashion", 3000, given), "--method", "nmds", "-d", 20, "--starts", 2)
    at_the_limit(measure.make("roll", 3000, given), "--method", "nmds", "--report", "r.html")
    at_the_limit(
        "gaps.npy", "--method", "stress-mds", "--metric", "precomputed", "--save-model", "m"
    )
    for path in "sparse.npz", "dense.npy":
        at_the_limit(path, "--method", "mds", "--metric", "braycurtis")
        at_the_limit(path, "--metric", "jaccard", "--landmarks", 256)
    at_the_limit("sparse.npz", "--method", "pca", "--normalize", "clr")


def local(given):
    roll, features = (
        measure.make("roll", 100_000, given),
        measure.make("components", 100_000, given),
    )
    header()
    for method in "lle", "ltsa", "hlle", "mlle", "diffusion":
        at_the_limit(roll, "--method", method)
    at_the_limit(measure.make("roll", 20_000, given), "--method", "mlle", "-k", 40)
    at_the_limit(measure.make("fashion", 5000, given), "--method", "ltsa", "--assess")
    at_the_limit(features, "--method", "le")
    at_the_limit(features, "--method", "diffusion", "-d", 30, "--root", 1, output="ours.csv")
    at_the_limit(features, "--method", "diffusion", "-k", 50)
    at_the_limit(features, "--method", "umap")
    at_the_limit(measure.make("components", 30_000, given), "--method", "tsne")
    at_the_limit(measure.make("components", 3000, given), "--method", "umap", "--assess")


if __name__ == "__main__":
    measure.main(__doc__, [roll, images, larger_than_memory, options, assessed, stress, local])
