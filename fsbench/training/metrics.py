"""A stage's metrics, as JSON lines and as a TensorBoard event file."""

import json
import time
from collections.abc import Sequence
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.record_writer import RecordWriter

METRICS = "metrics.jsonl"
EVENTS = "events.out.tfevents.fsbench"
"""TensorBoard's own writers would put the host's name here."""

Metrics = dict[str, float]
"""`step`, `epoch`, `loss`, `lr` and, where measured, `val_accuracy`."""


def write_metrics(folder: Path, records: Sequence[Metrics], *, afresh: bool = False) -> None:
    """Append the records. With `afresh` they replace the files, which drops what a killed run logged after its save."""
    folder.mkdir(parents=True, exist_ok=True)
    mode = "wb" if afresh else "ab"
    with (folder / METRICS).open(mode) as lines, (folder / EVENTS).open(mode) as stream:
        events = RecordWriter(stream)
        if afresh:
            events.write(Event(wall_time=time.time(), file_version="brain.Event:2").SerializeToString())
        for record in records:
            lines.write(json.dumps(record).encode() + b"\n")
            values = [{"tag": tag, "simple_value": value} for tag, value in record.items() if tag != "step"]
            event = Event(wall_time=time.time(), step=record["step"], summary={"value": values})
            events.write(event.SerializeToString())
