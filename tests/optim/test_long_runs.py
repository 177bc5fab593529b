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


def test_memory_stays_flat_over_a_thousand_steps_and_no_step_leaves_a_cycle():
    run = Run(seed=0).train(2)
    gc.disable()
    tracemalloc.start()
    try:
        run.train(25)
        # Collecting also empties Python's bounded pools of spare tuples, which would look like growth.
        gc.collect()
        before = tracemalloc.get_traced_memory()[0]
        run.train(250)
        assert gc.collect() == 0
        growth = tracemalloc.get_traced_memory()[0] - before
    finally:
        tracemalloc.stop()
        gc.enable()
    # Keeping even the smallest object from each step would exceed this.
    assert growth < 16 * 1000


if __name__ == "__main__":
    Run(seed=1).resume(sys.argv[1]).train(3).save(sys.argv[1])
