"""The student in this folder, without torch or Brigade.

It needs numpy, onnxruntime and snowballstemmer.

    student = Student(folder)
    student.reset()
    action = student.act({"pixels": {camera: picture}, "agent_pos": joints, "task": sentence})
"""

import itertools
import json
import re
from pathlib import Path

import numpy as np
import onnxruntime
import snowballstemmer


class Student:
    """student.json has the `cameras` that it needs, and the `size` of their pictures."""

    def __init__(self, folder: Path | str) -> None:
        self.facts = json.loads(Path(folder, "student.json").read_bytes())
        self.network = onnxruntime.InferenceSession(Path(folder, "student.onnx"))
        self.stemmer = snowballstemmer.stemmer("english")
        self.reset()

    def reset(self) -> None:
        """Starts an episode."""
        self.active: int | None = None

    def act(self, observation: dict) -> np.ndarray:
        """After the sentence has changed, it keeps to the goal before until it has let go."""
        asked = self.read(observation["task"])
        active = asked if self.active is None else self.active
        cue = [*(np.arange(len(self.facts["goals"])) == active), active == asked]
        pictures = np.array([[observation["pixels"][name] for name in self.facts["cameras"]]])
        inputs = {
            "pixels": np.zeros_like(pictures) if self.facts["blind"] else pictures,
            "agent_pos": np.array([observation["agent_pos"]], np.float32),
            "cue": np.array([cue], np.float32),
        }
        action, hand_over = self.network.run(["action", "hand_over"], inputs)
        self.active = asked if hand_over.item() > 0.5 else active
        return np.asarray(action[0])

    def read(self, sentence: str) -> int:
        """The number of the goal that a sentence asks for."""
        senses, table = self.facts["senses"], self.facts["scores"]
        rest = self.stemmer.stemWords(re.findall(r"[^\W_]+", sentence.casefold()))
        known = []
        while rest:
            length = 2 if " ".join(rest[:2]) in senses else 1
            words, rest = " ".join(rest[:length]), rest[length:]
            if words not in senses:
                raise ValueError(f'"{sentence}" has a word that the student does not know: {words}')
            known += [words] if senses[words] else []
        meant = [senses[words] for words in known]
        terms = {*known, *meant, *map("+".join, itertools.pairwise(meant))} & table.keys()
        scores = np.sum([table[term] for term in terms], axis=0)
        if not terms or np.sum(scores > scores.max() - self.facts["least_lead"]) > 1:
            raise ValueError(f'"{sentence}" does not clearly ask for one goal')
        return int(scores.argmax())
