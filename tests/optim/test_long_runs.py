import gc
import subprocess
import sys
import tracemalloc

import numpy as np

import specnn
from specnn import nn
from specnn.utils.data import DataLoader, TensorDataset


class Run:
    """A small job with every kind of state: weights, statistics, moments, schedule and chance."""

    def __init__(self, seed):
        specnn.manual_seed(seed)
        rng = np.random.default_rng(0)
        data = TensorDataset(specnn.from_numpy(rng.random((32, 6), np.float32)), specnn.arange(32) % 3)
        self.loader = DataLoader(data, batch_size=8, shuffle=True)
        self.model = nn.Sequential(
            nn.Linear(6, 16), nn.BatchNorm1d(16), nn.ReLU(), nn.Dropout(), nn.Linear(16, 3)
        )
        self.optimizer = specnn.optim.AdamW(self.model.parameters(), lr=0.01)
        self.schedule = specnn.optim.lr_scheduler.CosineAnnealingLR(self.optimizer, 30)
        self.parts = {"model": self.model, "optimizer": self.optimizer, "schedule": self.schedule}

    def train(self, epochs):
        for _ in range(epochs):
            for inputs, labels in self.loader:
                self.optimizer.zero_grad()
                nn.functional.cross_entropy(self.model(inputs), labels).backward()
                nn.utils.clip_grad_norm_(self.model.parameters(), 0.5)
                self.optimizer.step()
                self.schedule.step()
        return self

    def save(self, path):
        state = {name: part.state_dict() for name, part in self.parts.items()}
        specnn.save(state | {"random": specnn.get_rng_state()}, path)

    def resume(self, path):
        state = specnn.load(path)
        for name, part in self.parts.items():
            part.load_state_dict(state[name])
        specnn.set_rng_state(state["random"])
        return self


def test_resuming_in_a_new_process_equals_an_uninterrupted_run(tmp_path):
    Run(seed=0).train(5).save(tmp_path / "whole")
    Run(seed=0).train(2).save(tmp_path / "parts")
    assert (tmp_path / "parts").read_bytes() != (tmp_path / "whole").read_bytes()
    subprocess.run([sys.executable, __file__, tmp_path / "parts"], check=True)
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "whole").read_bytes()


def bytes_in_use():
    assert gc.collect() == 0, "a step left a reference cycle"
    # Python's bounded stores of spare tuples and attribute names would look like growth while they fill.
    # Collecting has emptied the first.
    sys._clear_type_cache()
    return tracemalloc.get_traced_memory()[0]


def test_memory_stays_flat_over_a_thousand_steps():
    run = Run(seed=0).train(2)
    while gc.collect():  # Compiling leaves cycles behind.
        pass
    gc.disable()
    tracemalloc.start()
    try:
        run.train(5)
        before = bytes_in_use()
        run.train(250)
        growth = bytes_in_use() - before
    finally:
        tracemalloc.stop()
        gc.enable()
    # Keeping even one pointer from each step would exceed this.
    assert growth < 4 * 1000


if __name__ == "__main__":
    Run(seed=1).resume(sys.argv[1]).train(3).save(sys.argv[1])
