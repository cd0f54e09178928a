import pytest
import torch

from fdp_core.adaptation.inner_loop import Learner, take_steps


def test_the_inner_loop_is_adam_on_the_named_parameters_only():
    class Bowl:
        betas = (0.5, 0.99)

        def __init__(self):
            self.learning_rates = {"free": 0.1}

        def loss(self, parameters, batch):
            return ((parameters["free"] * parameters["fixed"] - batch) ** 2).sum()

    start = {"free": torch.tensor([1.0, -2.0]), "fixed": torch.tensor(2.0)}
    learned = take_steps(Learner(start), Bowl(), [0.0, 1.0, 5.0]).parameters
    reference = start["free"].clone().requires_grad_()
    adam = torch.optim.Adam([reference], 0.1, betas=(0.5, 0.99))
    for batch in (0.0, 1.0, 5.0):
        adam.zero_grad()
        Bowl().loss(start | {"free": reference}, batch).backward()
        adam.step()
    assert learned["free"].tolist() == pytest.approx(reference.tolist(), abs=1e-5)
    assert (learned["fixed"].item(), start["free"].tolist()) == (2, [1, -2])
