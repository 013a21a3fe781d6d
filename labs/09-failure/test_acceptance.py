"""What the fabric of lab.yml must do before it is accepted. Run it with `pytest test_acceptance.py`."""

import pytest

from rocelab.testing import assert_completed, assert_lossless, assert_no_findings

pytestmark = pytest.mark.rocelab("lab.yml")


def test_the_config_has_no_known_mistake(lab):
    assert_no_findings(lab.check())


def test_an_incast_loses_nothing(lab):
    incast = {"kind": "incast", "from": "host2-4", "to": "host1", "size": "8MB"}
    assert_lossless(lab.run(incast, settings={"faults": []}), priority=3)


@pytest.mark.parametrize("spine", ["spine1", "spine2"])
@pytest.mark.parametrize("leaf", ["leaf1", "leaf2"])
def test_the_job_survives_the_loss_of_an_uplink(lab, leaf, spine):
    run = lab.run(settings={"faults": [{"at": "500us", "link_down": [leaf, spine]}]})
    assert_completed(run, "ring", within="200ms")
