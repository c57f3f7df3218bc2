import re
import subprocess
from collections import defaultdict
from pathlib import Path

import yaml
from prometheus_client.parser import text_string_to_metric_families

from stbfilter.config.channels import ChannelConfig
from stbfilter.panel import metrics
from stbfilter.status import ChannelStatus

RULES = Path(__file__).parents[1] / "config" / "prometheus-alerts.yml"
ALERTS = yaml.safe_load(RULES.read_text())["groups"][0]["rules"]


def promtool(program, *arguments):
    done = subprocess.run([program("promtool"), *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_are_valid(program):
    promtool(program, "check", "rules", RULES)


def test_every_metric_that_a_rule_names_exists():
    channel = ChannelConfig(name="A", url="udp://127.0.0.1:1")
    status = ChannelStatus(channel, "config", "watching", 0, errors={"local_drops": 0})
    text = metrics.render(defaultdict(int, alarms=[]), 0, [status]).decode()
    served = {one.name for each in text_string_to_metric_families(text) for one in each.samples}
    named = {name for alert in ALERTS for name in re.findall(r"stbfilter_\w+", alert["expr"])}
    assert named and named <= served


def test_each_rule_fires_for_its_fault_and_for_no_other(program, tmp_path):
    series = {
        'up{job="stbfilter",instance="bad"}': "0x20",
        'up{job="stbfilter",instance="good"}': "1x20",
        'stbfilter_channel_watched{channel="bad"}': "0x20",
        'stbfilter_channel_watched{channel="good"}': "1x19 0",
        'stbfilter_channel_watched{channel="off"}': "0x20",
        'stbfilter_channel_state{channel="off",state="disabled"}': "1x20",
        'stbfilter_channel_fault{instance="good",channel="bad",fault="black"}': "1x20",
        'stbfilter_channel_fault{instance="good",channel="good",fault="black"}': "0x20",
        'stbfilter_channel_errors_total{channel="bad",kind="local_drops"}': "0+5x20",
        'stbfilter_channel_errors_total{channel="good",kind="local_drops"}': "0 5x19",
        'stbfilter_filters_failed{instance="bad"}': "2x20",
        'stbfilter_filters_failed{instance="good"}': "0x20",
        'stbfilter_alarms{instance="bad"}': "1x20",
        'stbfilter_alarms{instance="good"}': "1x20",
        'stbfilter_uptime_seconds{instance="bad"}': "9 1 9 1 9 1+60x15",
        'stbfilter_uptime_seconds{instance="good"}': "9 1+60x19",
    }
    labels = {
        "StbfilterDown": 'instance="bad"',
        "StbfilterChannelLost": 'channel="bad"',
        "StbfilterChannelFault": 'channel="bad",instance="good"',
        "StbfilterDroppingDatagrams": 'channel="bad"',
        "StbfilterFilterFailed": 'instance="bad"',
        "StbfilterAlarm": 'instance="bad"',
        "StbfilterRestarting": 'instance="bad"',
    }
    names = [alert["alert"] for alert in ALERTS]
    firing = {
        "expr": 'count by (alertname, instance, channel) (ALERTS{alertstate="firing"})',
        "eval_time": "20m",
        "exp_samples": [{"labels": f'{{alertname="{n}",{labels[n]}}}', "value": 1} for n in names],
    }
    inputs = [{"series": name, "values": values} for name, values in series.items()]
    test = {"interval": "1m", "input_series": inputs, "promql_expr_test": [firing]}
    (path := tmp_path / "t.yml").write_text(
        yaml.dump({"rule_files": [str(RULES)], "tests": [test]})
    )
    promtool(program, "test", "rules", path)
