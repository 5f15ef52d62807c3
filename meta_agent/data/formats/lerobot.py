"""Writing a LeRobot dataset, format v3.0. It needs pyarrow and PyAV, but not LeRobot itself."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow
from pyarrow import parquet

from checkpoints.files import new_folder, replacing, write_file
from meta_agent.data.formats import video

_QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
_SAMPLE = 20_000


class Statistics:
    """The quantiles are those of a uniform sample of the rows. The rest are exact."""

    def __init__(self) -> None:
        self._rng, self._count = np.random.default_rng(0), 0

    def add(self, rows: np.ndarray) -> "Statistics":
        """Takes in an array of shape (rows, values)."""
        rows = rows.astype(np.float64)
        if not self._count:
            self._low, self._high, self._origin = rows[0], rows[0], rows[0]
            self._sums, self._share, self._sample = np.zeros((2, rows.shape[1])), 1.0, rows[:0]
        self._count += len(rows)
        self._low = np.minimum(self._low, rows.min(axis=0))
        self._high = np.maximum(self._high, rows.max(axis=0))
        self._sums += (rows - self._origin).sum(axis=0), np.square(rows - self._origin).sum(axis=0)
        self._sample = np.concatenate((self._sample, self._thinned(rows, self._share)))
        while len(self._sample) > _SAMPLE:
            self._sample, self._share = self._thinned(self._sample, 0.5), self._share / 2
        return self

    def figures(self, frames: int, shape: tuple[int, ...] = (-1,)) -> dict[str, Any]:
        """Each figure as a list of this shape. LeRobot weighs them by the count of `frames`."""
        mean, square = self._sums / self._count
        figures = {"min": self._low, "max": self._high, "mean": self._origin + mean}
        figures["std"] = np.sqrt(np.maximum(square - mean**2, 0.0))
        quantiles = np.quantile(self._sample, list(_QUANTILES.values()), axis=0)
        figures |= dict(zip(_QUANTILES, quantiles, strict=True))
        lists = {name: figure.reshape(shape).tolist() for name, figure in figures.items()}
        return lists | {"count": [frames]}

    def _thinned(self, rows: np.ndarray, share: float) -> np.ndarray:
        return rows[self._rng.random(len(rows)) < share]


EPISODES_A_FILE = 200
_FILES_A_CHUNK = 1000
_FILE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
_DATA, _EPISODES = f"data/{_FILE}.parquet", "meta/episodes/chunk-000/file-000.parquet"
_VIDEO = f"videos/{{video_key}}/{_FILE}.mp4"
_COLOURS = (3, 1, 1)
"""The shape of a video's statistics, which are for each colour, from 0 to 1."""


class LeRobotEpisode(NamedTuple):
    task: str
    columns: dict[str, np.ndarray]
    """Each has a row for every frame."""
    videos: dict[str, Path]
    """Clips from `video.encode`, by their features' names."""
    facts: dict[str, Any]
    """Further columns for the table of episodes."""


def write_lerobot(
    folder: Path,
    episodes: Iterable[LeRobotEpisode],
    names: Mapping[str, Sequence[str]],
    fps: int,
    robot: str,
    card: str,
) -> None:
    """Makes a dataset at `folder`, whose parent must exist. A failure leaves nothing behind.

    `names` names the values in the columns that have several. LeRobot's tools count frames by
    `fps`, and slip unless it is whole.
    """
    with new_folder(folder) as partial:
        writer, episodes = _Writer(partial, names, fps), iter(episodes)
        batches = iter(lambda: list(itertools.islice(episodes, EPISODES_A_FILE)), [])
        # There is one table of episodes, since LeRobot's merge misnumbers a second.
        writer.write(_EPISODES, map(writer.add_files, batches))
        writer.finish(robot)
        write_file(writer.root / "README.md", card.encode())


class _Writer:
    def __init__(self, root: Path, names: Mapping[str, Sequence[str]], fps: int) -> None:
        self.root, self._names, self._fps = root, names, fps
        self._files = self._episodes = self._frames = 0
        self._tasks: dict[str, int] = {}
        self._features: dict[str, dict[str, Any]] = {}
        self._statistics: dict[str, Statistics] = defaultdict(Statistics)

    def add_files(self, batch: Sequence[LeRobotEpisode]) -> pyarrow.Table:
        """Writes these episodes' frames and each video, as one file each, and describes them."""
        chunk, file = divmod(self._files, _FILES_A_CHUNK)
        place, first = {"chunk_index": chunk, "file_index": file}, self._frames
        tables, rows = [], []
        for episode in batch:
            columns = self._columns(episode)
            tables.append(pyarrow.table({name: _arrow(array) for name, array in columns.items()}))
            rows.append(self._describe(episode, place, first) | self._measure(episode, columns))
            self._episodes, self._frames = self._episodes + 1, self._frames + len(tables[-1])
        self.write(_DATA.format(**place), tables)
        for key in batch[0].videos:
            path = self._new(_VIDEO.format(video_key=key, **place))
            video.join((episode.videos[key] for episode in batch), path, self._fps)
        self._files += 1
        return pyarrow.Table.from_pylist(rows)

    def finish(self, robot: str) -> None:
        """Writes what describes the whole dataset."""
        tasks = pyarrow.table({"task_index": list(self._tasks.values()), "task": list(self._tasks)})
        # LeRobot reads this table with pandas, and expects the text as its index.
        columns = [
            {"name": name, "field_name": name, "pandas_type": kind, "numpy_type": held_as}
            for name, kind, held_as in (("task_index", "int64", "int64"), ("task", "unicode", "O"))
        ]
        pandas = json.dumps({"index_columns": ["task"], "columns": columns})
        self.write("meta/tasks.parquet", [tasks.replace_schema_metadata({"pandas": pandas})])
        videos = [key for key, feature in self._features.items() if feature["dtype"] == "video"]
        statistics = {
            key: found.figures(self._frames, _COLOURS if key in videos else (-1,))
            for key, found in self._statistics.items()
        }
        info = {
            "codebase_version": "v3.0",
            "robot_type": robot,
            "total_episodes": self._episodes,
            "total_frames": self._frames,
            "total_tasks": len(self._tasks),
            "chunks_size": _FILES_A_CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": self._fps,
            "splits": {"train": f"0:{self._episodes}"},
            "data_path": _DATA,
            "video_path": _VIDEO if videos else None,
            "features": self._features,
        }
        for name, content in (("stats", statistics), ("info", info)):
            write_file(self._new(f"meta/{name}.json"), json.dumps(content, indent=1).encode())

    def _columns(self, episode: LeRobotEpisode) -> dict[str, np.ndarray]:
        """The episode's own columns, and those that every LeRobot dataset has."""
        frames = np.arange(len(episode.columns["action"]))
        task = self._tasks.setdefault(episode.task, len(self._tasks))
        return episode.columns | {
            "timestamp": (frames / self._fps).astype(np.float32),
            "frame_index": frames,
            "episode_index": np.full_like(frames, self._episodes),
            "index": self._frames + frames,
            "task_index": np.full_like(frames, task),
        }

    def _describe(
        self, episode: LeRobotEpisode, place: dict[str, int], first: int
    ) -> dict[str, Any]:
        """Where the episode is to be found. `first` is the first frame in the files at `place`."""
        start, stop = self._frames, self._frames + len(episode.columns["action"])
        row = {"episode_index": self._episodes, "tasks": [episode.task], "length": stop - start}
        row |= {"dataset_from_index": start, "dataset_to_index": stop, **episode.facts}
        row |= {f"meta/episodes/{name}": 0 for name in place}
        for folder in ("data", *(f"videos/{key}" for key in episode.videos)):
            row |= {f"{folder}/{name}": index for name, index in place.items()}
        for key in episode.videos:
            row[f"videos/{key}/from_timestamp"] = (start - first) / self._fps
            row[f"videos/{key}/to_timestamp"] = (stop - first) / self._fps
        return row

    def _measure(self, episode: LeRobotEpisode, columns: dict[str, np.ndarray]) -> dict[str, Any]:
        """The episode's statistics. Its features and their values are noted for the dataset's."""
        figures, length = {}, len(columns["action"])
        for key, array in columns.items():
            rows = array.reshape(len(array), -1)
            kind = "string" if array.dtype.kind == "U" else array.dtype.name
            names = self._names.get(key)
            self._features[key] = {"dtype": kind, "shape": rows.shape[1:], "names": names}
            if kind != "string":
                self._statistics[key].add(rows)
                figures[key] = Statistics().add(rows).figures(length)
        for key, clip in episode.videos.items():
            frames, facts = video.glimpse(clip)
            info = {f"video.{name}": fact for name, fact in (facts | {"fps": self._fps}).items()}
            self._features[key] = {
                "dtype": "video",
                "shape": frames.shape[1:],
                "names": ["height", "width", "channels"],
                "info": info | {"is_depth_map": False, "has_audio": False},
            }
            stride = 1 + max(frames.shape[1:3]) // 16
            pixels = frames[:, stride // 2 :: stride, stride // 2 :: stride].reshape(-1, 3) / 255
            self._statistics[key].add(pixels)
            figures[key] = Statistics().add(pixels).figures(length, _COLOURS)
        return {
            f"stats/{key}/{name}": figures[key][name] for key in figures for name in figures[key]
        }

    def write(self, name: str, tables: Iterable[pyarrow.Table]) -> None:
        """Each table is a row group, so that one episode can be read without the others."""
        first = next(later := iter(tables))
        with (
            replacing(self._new(name)) as file,
            parquet.ParquetWriter(file, first.schema) as writer,
        ):
            for table in itertools.chain([first], later):
                writer.write_table(table)

    def _new(self, name: str) -> Path:
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return path


def _arrow(array: np.ndarray) -> pyarrow.Array:
    if array.ndim == 1:
        return pyarrow.array(array)
    return pyarrow.FixedSizeListArray.from_arrays(array.ravel(), array.shape[1])
