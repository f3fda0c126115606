"""`make demo`: run some of the configs here, and draw some comparisons into out/."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from isodask.commands import run_command
from isodask.commands.config import read_config
from isodask.reports.content import Picture
from isodask.reports.plots import save_plot

HERE = Path(__file__).resolve().parent
OUT = HERE.parent / "out"


def run(name):
    """Returns the config's embedding as a picture."""
    print(f"\n$ isodask run configs/{name}.toml", flush=True)
    outcome = run_command(*read_config(HERE / f"{name}.toml", {}))
    print("\n".join(outcome.lines), flush=True)
    table, label = pd.read_csv(outcome.summary["outputs"][0]), outcome.summary["label"]
    denoised = table["denoised"].to_numpy() if "denoised" in table else None
    classes = table[label].astype(str).to_numpy()
    return Picture(name, table[["dim1", "dim2"]].to_numpy(), label, classes, denoised)


def by_trustworthiness(outliers):
    """An Isomap of a roll with this share of stray rows, titled with its verdict."""
    given = {"input": f"sample:swiss-roll,outliers={outliers}", "label": "class", "assess": True}
    given["output"] = OUT / f"assessed-{outliers}.csv"
    verdict = run_command("embed", given).summary["assessment"]["verdict"]
    table = pd.read_csv(given["output"])
    places, scores = table[["dim1", "dim2"]].to_numpy(), table["trustworthiness"].to_numpy()
    return Picture(verdict.partition(".")[0], places, "trustworthiness", scores, limits=(0.8, 1))


def side_by_side(file, pictures):
    save_plot([replace(picture, title=title) for title, picture in pictures.items()], OUT / file)


if __name__ == "__main__":
    run("wine")
    side_by_side("s-curve.png", {"Isomap, k = 15": run("s-curve"), "MDS": run("s-curve-mds")})
    plain, denoised = run("noisy-swiss-roll-plain"), run("noisy-swiss-roll")
    side_by_side("denoising.png", {"Isomap": plain, "SNN-Isomap": denoised})
    save_plot([by_trustworthiness(0), by_trustworthiness(0.02)], OUT / "trust.png")
    print("\nThe pictures:")
    for file, about in [
        ("denoising.png", "plain against denoised Isomap, on a roll with stray rows"),
        ("trust.png", "a map that can be trusted, and one that cannot"),
        ("s-curve.png", "Isomap beside MDS"),
        ("wine.png", "real data; wine.html is its report"),
    ]:
        print(f"  {OUT / file}  {about}")
