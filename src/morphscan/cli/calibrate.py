"""`morphscan calibrate`, and its report."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option

from morphscan.cli.options import (
    AnyDeviceOption,
    MatcherOption,
    MatcherScalingOption,
    ModelOption,
    SplitOption,
    WorkersOption,
)
from morphscan.text import printable
from morphscan.workers import usable_cores

if TYPE_CHECKING:
    from morphscan.screening.calibration import Calibration


def calibrate(
    genuine: Annotated[
        Path,
        Argument(help="A folder or manifest of genuine photos like those you will screen, or a manifest of pairs."),
    ],
    output: Annotated[Path, Option(help="The model folder to write.")],
    false_alarms: Annotated[float, Option(help="The share of genuine photos that may be decided `morph`.")] = 0.01,
    model: ModelOption = "default",
    split: SplitOption = None,
    matcher: MatcherOption = None,
    matcher_scaling: MatcherScalingOption = None,
    pairs_by_subject: Annotated[
        bool, Option("--pairs-by-subject", help="Calibrate the comparison, on pairs of photos that share a `subject`.")
    ] = False,
    morphs: Annotated[int, Option(min=0, help="How many of the photos to morph, to show what is caught.")] = 50,
    workers: WorkersOption = None,
    device: AnyDeviceOption = "cpu",
) -> None:
    """Set a model's thresholds from your own genuine photos, or genuine pairs."""
    from morphscan.screening import calibration

    done = calibration.calibrate(
        genuine,
        output,
        false_alarms=false_alarms,
        model=model,
        split=split,
        workers=workers or usable_cores(),
        device=device,
        matcher=matcher,
        matcher_scaling=cast(Any, matcher_scaling and matcher_scaling.value),
        pairs_by_subject=pairs_by_subject,
        morphs=morphs,
    )
    _show_thresholds(done)
    _show_cost(done)
    suspect = "A morph or a wrong reference" if done.pairs else "A morph"
    print(f"\nHighest scores. {suspect} among them would raise the thresholds, so look at them:")
    for path, score in done.highest:
        print(f"  {score:.4f}  {printable(path)}")
    # Without its slash, a folder that is named like a shipped model would be taken for that model.
    command = ["morphscan", "check", "--model", f"{output}/"]
    command += ["--matcher", str(matcher), "PHOTO", "--reference", "REFERENCE"] if done.pairs else ["PHOTOS"]
    print(f"\nUse it with: {printable(shlex.join(command))}")


def _show_thresholds(done: "Calibration") -> None:
    noun = "pairs" if done.pairs else "photos"
    refused = ", ".join(f"{count} {reason}" for reason, count in done.not_assessed.items()) or "none"
    unpaired = f" With no reference: {done.unpaired}." if done.pairs else ""
    print(
        f"Used {done.thresholds.morph.photos} {noun}. Repeats: {done.repeats}. "
        f"Of people already counted: {done.same_people}.{unpaired} Not assessed: {refused}."
    )
    for name, threshold in done.thresholds:
        print(
            f"{name:6} from {threshold.score:.4f}: at most {100 * threshold.false_alarms:g}% false alarms, "
            f"with 95% confidence ({threshold.flagged} of these {noun})"
        )
    if done.pairs:
        print("These are the thresholds of a comparison. Those of a single photo are unchanged.")
        print(f"The matcher takes {done.false_matches:.1%} of pairs of different people for the same person.")


def _show_cost(done: "Calibration") -> None:
    costs = {"old": done.before, "new": done.after} if done.before else {"new": done.after}

    def row(title: str, cells: list[str]) -> None:
        print(f"{title:52}" + "".join(f"{cell:>8}" for cell in cells))

    print()
    row("Of 10,000 genuine applications, expect about", list(costs))
    for band in done.after.bands:
        row(f"  {band}", [f"{cost.bands[band]:,}" for cost in costs.values()])
    if not done.after.caught:
        return
    print()
    row("Morphs of your photos that are caught", list(costs))
    for kind, caught in done.after.caught.items():
        shares = [cost.caught[kind] for cost in costs.values()]
        row(f"  {kind}, {caught.attempts} tries: flagged", [f"{share.flagged:.0%}" for share in shares])
        row("    decided morph", [f"{share.morph:.0%}" for share in shares])
    print("These shares are optimistic: the morphs are morphscan's own, like those that the model was trained on.")
    if done.before and any(new.flagged < done.before.caught[kind].flagged for kind, new in done.after.caught.items()):
        print(
            "The new thresholds catch fewer morphs than the old. To catch more, allow more false alarms or add people."
        )
