import numpy as np
import pytest
import torch

from model.paper import forecast_paper, genotype, leaf_mass, pseudo_huber, train_paper
from model.timeline import lay_out
from tests.model.crops import day, history, planting, scans


def test_a_genotype_is_the_names_md5():
    digest = bytes.fromhex("900150983cd24fb0d6963f7d28e17f72")  # of "abc", in RFC 1321
    assert genotype("abc") == pytest.approx([byte / 255 for byte in digest])


def test_pseudo_huber_is_equation_14():
    assert pseudo_huber(torch.tensor([0.0, 4.0]), 3).tolist() == pytest.approx([0, 9 * (5 / 3 - 1)])


def test_mass_fills_the_last_bin_in_part_and_is_never_negative():
    assert leaf_mass(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([2.5, -1.0])).tolist() == [5, 0]


def test_it_learns_a_crop_of_another_size_that_follows_its_curve(monkeypatch):
    monkeypatch.setattr("model.paper._MAX_EPOCHS", 15)
    heights = 8 * np.log1p(np.exp(np.arange(17) - 6))
    plantings = [planting(f"T{n}", n, n + 16, 100.0) for n in range(40)]
    site = history(plantings, [row for n in range(40) for row in scans(f"T{n}", n, heights)])
    timeline = lay_out(site, day(50), days_back=99)
    curves = forecast_paper(train_paper(timeline), timeline, np.array([39]))
    height, mass = curves.at(np.array([[5]]), np.array([np.nan]))
    assert height.value.item() == pytest.approx(80, rel=0.08)
    assert mass.value.item() == pytest.approx(100, rel=0.15)
