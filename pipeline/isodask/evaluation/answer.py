"""An evaluation's finding in a few sentences, which claim only what its scores support."""

from collections.abc import Sequence

from isodask.reports.content import SCORE_NAMES, Score, counted, method_name, show_score
from isodask_stages.evaluate.scores import AS_GOOD, BEST, UNCLEAR, WORSE

_GUESSES = {"majority": "guessing the largest class", "mean": "guessing the mean"}
_GAPS = {
    AS_GOOD: "is small at most",
    UNCLEAR: "is too variable to tell",
    WORSE: "is beyond the noise",
}


def answer(scores: Sequence[Score], kind: str, features: int) -> str:
    """`scores` are ranked, and `kind` is the score that ranks them."""
    reduced = _reductions(scores)
    if not reduced:
        return "No reduction could run on this data."
    guess = next(score for score in scores if score["method"] in _GUESSES)
    guessing = (
        f"{_GUESSES[guess['method']]}, whose {SCORE_NAMES[kind]} is "
        f"{show_score(guess['score'], kind)}"
    )
    winners = [score for score in scores if score["beats_guess"]]
    if not winners:
        return f"No method clearly beats {guessing}."
    best = reduced[0]
    sentences = [
        f"The best reduction is {_described(best)}.",
        f"Its {SCORE_NAMES[kind]} is {show_score(best['score'], kind)}"
        f"{_against_all_features(best, scores, kind, features)}.",
    ]
    if not best["beats_guess"]:
        sentences.append(f"It does not clearly beat {guessing}, but {_described(winners[0])} does.")
    tied = [score for score in reduced if score["tied_with_best"]]
    smallest = min(tied, key=lambda score: score["dims"], default=best)
    if smallest["dims"] < best["dims"]:
        sentences.append(f"With fewer dimensions, {_described(smallest)} is as good.")
    if best["supervised"] or smallest["supervised"]:
        sentences.append(_about_labels(best if best["supervised"] else smallest, reduced, kind))
    return " ".join(sentences)


def answer_both_ways(independent: Sequence[Score], kind: str, new_rows: str) -> str:
    """What follows the answer, where the folds were found from the data."""
    reduced = _reductions(independent)
    shown = reduced[:1] + [score for score in independent if score["method"] == "none"]
    if not shown:
        return ""
    scores = ", and ".join(f"{show_score(s['score'], kind)} for {_described(s)}" for s in shown)
    return (
        f"That is for {new_rows}. For further rows that are mixed in with these, as independent "
        f"rows would be, the {SCORE_NAMES[kind]} is {scores}."
    )


def _reductions(scores: Sequence[Score]) -> list[Score]:
    return [score for score in scores if score["dims"]]


def _described(score: Score) -> str:
    if score["method"] == "none":
        return "the learner on all features"
    return f"{method_name(score)} in {counted(score['dims'], 'dimension')}"


def _against_all_features(best: Score, scores: Sequence[Score], kind: str, features: int) -> str:
    full = next((score for score in scores if score["method"] == "none"), None)
    if full is None:
        return ""
    against = f", against {show_score(full['score'], kind)} on all {counted(features, 'feature')}"
    verdicts = {best["verdict"], full["verdict"]}
    if BEST not in verdicts:  # Both were tested against the guess, and not against each other.
        return against
    (behind,) = verdicts - {BEST}
    return f"{against}: the gap {_GAPS[behind]}"


def _about_labels(supervised: Score, reduced: Sequence[Score], kind: str) -> str:
    sentence = (
        f"{supervised['method']} is fitted to the labels: its coordinates are for predicting them, "
        "and do not show the data's own shape."
    )
    plain = next((score for score in reduced if not score["supervised"]), None)
    if plain is None:
        return sentence
    best = f"{_described(plain)}, with {show_score(plain['score'], kind)}"
    return f"{sentence} The best that sees no labels is {best}."
