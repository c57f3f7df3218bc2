import pytest

from stbfilter.config.channels import ChannelConfig
from stbfilter.daemon.health import lost_channels_alarm
from stbfilter.status import ChannelStatus


def channels(state, count, since=0):
    config = ChannelConfig(name="A", url="udp://127.0.0.1:5000", enabled=state != "disabled")
    return [ChannelStatus(config, "config", state, since)] * count


@pytest.mark.parametrize(("lost", "watched"), [(96, 4), (25, 75), (1, 0)])
def test_many_lost_channels_are_an_alarm(lost, watched):
    lineup = channels("no signal", lost) + channels("watching", watched) + channels("disabled", 50)
    assert f"{lost} of {lost + watched} (no signal: {lost})" in lost_channels_alarm(lineup, 60)


def test_a_few_or_a_brief_loss_is_none():
    assert not lost_channels_alarm(channels("scrambled", 5) + channels("watching", 95), 60)
    assert not lost_channels_alarm(channels("no signal", 9, since=58) + channels("starting", 9), 60)
