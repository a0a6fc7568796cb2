"""The command that tries out a GPU."""

from typing import Annotated

import typer

from solar_stream import SolarStreamError
from solar_stream.config import ModelSettings, TrainingSettings
from solar_stream_cli import output


def check_gpu(
    device: Annotated[str, typer.Option(help="The GPU to check, as cuda:N.")] = "cuda:0",
    seconds: Annotated[
        float, typer.Option(min=0.1, max=600, help="How long to time each kind of training.")
    ] = 5,
) -> None:
    """Check that a GPU trains as the CPU does, and show how fast. It needs no store.

    Example: solar-stream check-gpu --device cuda:1
    """
    from solar_stream.training import device_check, devices

    chosen, paper = devices.choose(device), device_check.PAPER
    output.say(f"{chosen}: {device_check.name_of(chosen)}")
    differences = device_check.differences(chosen)
    for name, share in differences.items():
        output.say(f"A step of {name} differs from the CPU's by {share:.3%}")
    if not all(share <= device_check.TOLERANCE for share in differences.values()):
        raise SolarStreamError(
            f"{chosen} disagrees with the CPU, as the limit is {device_check.TOLERANCE:.0%}. "
            "Train with --device cpu."
        )
    sampled = TrainingSettings().negatives

    def rate(model: ModelSettings, negatives: int) -> str:
        return f"{device_check.examples_a_second(chosen, model, negatives, seconds):,.0f}"

    rows = [
        ("the default size", "sampled", rate(ModelSettings(), sampled)),
        ("the paper's size", "sampled", rate(paper, sampled)),
        ("the paper's size", "all", rate(paper, paper.buckets)),
        ("the SOLAR paper's own, on a V100", "all", f"{device_check.PAPER_RATE:,}"),
    ]
    output.say()
    output.table(["one chunk", "buckets a step", ">examples a second"], rows)
