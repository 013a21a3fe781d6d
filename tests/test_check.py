"""Each finding is raised by its mistake, and the harm that it foretells then happens in a run."""

import json

import pytest
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

import rocelab
from fabrics import production, s6000, sonic, write_fabric
from rocelab.lab.loading import load
from support import CLOS, STAR, cli, edit_json, flow, incast, lab_of, sim, tight, write_lab

PROFILE = "pg_lossless_100000_198m_profile"
BURST = incast(size="3MB")
MARKING = tight("lossless", ecn={"kmin": "20KB", "kmax": "100KB"})
STUCK = {"hosts": {"host1": {"rx_rate": 0}}}


def codes(check):
    return {finding["code"] for finding in check.findings}


def reasons(result):
    return {drop["reason"] for drop in result["drops"]}


@pytest.fixture
def broken(tmp_path):
    """The findings and the run of a rendered lab with these edits, defects and all."""

    def run(*changes, workload=(BURST,), config=None, switch="switch1", **lab):
        path = write_lab(tmp_path, *workload, config=config or tight(), **lab)
        rocelab.render(path, tmp_path / "out")

        def apply(data):
            for table, key, field, value in changes:
                for name in [name for name in data[table] if name != "GLOBAL"] if key == "*" else [key]:
                    data[table].setdefault(name, {})[field] = value
                    if value is None:
                        del data[table][name][field]

        edit_json(tmp_path / "out" / switch / "config_db.json", apply)
        settings = [f"config.config_db={tmp_path / 'out'}"]
        found = rocelab.check(path, settings=settings)
        return found, rocelab.run(rocelab.Lab(load(path, settings)), sim=True, baseline=False)

    return run


@pytest.mark.parametrize("config", ["lossless", "pfc-only", "lossy"])
@pytest.mark.parametrize("topology", [STAR, CLOS, CLOS | {"speed": "400G", "cable": "300m"}])
def test_the_shipped_configs_raise_nothing(config, topology):
    assert rocelab.check(lab_of(topology=topology, config=config)).findings == []


@pytest.mark.parametrize("name", ["victim", "incast", "ets", "pause-storm"])
def test_the_shipped_labs_raise_nothing(name):
    assert rocelab.check(name).findings == []


def test_the_unbroken_labs_of_these_tests_are_sound(broken):
    for config in (tight(), MARKING):
        found, result = broken(config=config)
        assert (found.findings, result["totals.drops"]) == ([], 0)


@pytest.mark.parametrize(
    ("changes", "code", "reason"),
    [
        ([("BUFFER_PROFILE", PROFILE, "xoff", None)], "headroom-missing", "headroom_full"),
        ([("BUFFER_PROFILE", PROFILE, "xoff", "20000")], "headroom-short", "headroom_full"),
        ([("PORT_QOS_MAP", "Ethernet8", "pfc_enable", None)], "pfc-one-sided", "ingress_limit"),
        ([("BUFFER_PROFILE", "egress_lossless_profile", "static_th", "500000")], "egress-limit", "egress_limit"),
        ([("PORT", "Ethernet0", "mtu", "4100")], "mtu-mismatch", "mtu"),
        ([("BUFFER_POOL", "ingress_lossless_pool", "xoff", "60000")], "pool-overcommitted", "headroom_full"),
    ],
)
def test_mistakes_that_lose_packets(broken, changes, code, reason):
    found, result = broken(*changes)
    assert (codes(found), reasons(result)) == ({code}, {reason})
    assert all(finding[key] for finding in found.findings for key in ("place", "setting", "consequence", "fix"))


@pytest.mark.parametrize(
    ("speed", "cable", "mtu"), [("25G", "5m", 1024), ("100G", "300m", 4096), ("400G", "40m", 2048)]
)
def test_the_need_is_enough_and_not_far_from_what_a_stall_takes(speed, cable, mtu):
    lab = {"topology": {"kind": "star", "hosts": 5, "speed": speed, "cable": cable}, "time_limit": "3ms"}
    needed_bytes = rocelab.check(lab_of(config=tight(nic={"mtu": mtu}), **lab)).data["ports"][0]["needed_bytes"]
    drops = [
        sim(BURST, config=tight(nic={"mtu": mtu}, buffer={"headroom": size}, **STUCK), **lab)["totals.drops"]
        for size in (needed_bytes, needed_bytes - 3 * (mtu + 316))
    ]
    assert drops[0] == 0 < drops[1]


def test_headroom_for_a_shorter_cable_loses_small_packets():
    pause = Ether(type=0x8808) / MACControlClassBasedFlowControl(c3_enabled=1, c3_pause_time=65_535)
    drops = []
    for config in (tight(), tight(buffer={"cable": "5m"})):
        lab = lab_of(topology={"kind": "star", "hosts": 3, "cable": "300m"}, config=config)
        stream = rocelab.Stream("host2", IP(dst=lab.address("host1"), tos=106) / UDP(), at="10us", count=3000)
        drops.append(rocelab.send(lab, rocelab.Stream("host1", pause), stream, sim=True).measured["totals"]["drops"])
    assert drops[0] == 0 < drops[1]
    assert [(each["code"], each["severity"]) for each in rocelab.check(lab).findings] == [("headroom-short", "warning")]


def test_a_cable_length_that_the_lookup_table_lacks_leaves_no_headroom(tmp_path):
    switches = production()
    switches["ToR1"]["CABLE_LENGTH"]["AZURE"] |= {"Ethernet8": "3m", "Ethernet16": "3m"}
    (finding,) = rocelab.check(write_fabric(tmp_path, switches)).findings
    assert (finding["code"], finding["ports"]) == ("headroom-missing", {"tor1": ["Ethernet8", "Ethernet16"]})
    lab = {
        "topology": {"kind": "sonic", "files": str(tmp_path)},
        "config": {"nic": {"cc": "none"}},
        "time_limit": "8ms",
    }
    assert sim(incast("gpu2-3", "gpu1", "50MB"), **lab)["totals.drops"] > 0


def test_without_the_lookup_table_headroom_is_unknown(tmp_path):
    assert codes(rocelab.check(write_fabric(tmp_path, lookup=None))) == {"headroom-unknown"}


def test_pfc_off_on_a_spine_is_found_there():
    lab = {"topology": CLOS, "config": tight(switches={"spine*": {"pfc": "off", "buffer": {"lossy_alpha": "1/256"}}})}
    (finding,) = rocelab.check(lab_of(**lab)).findings
    assert (finding["code"], list(finding["ports"])) == ("pfc-one-sided", ["spine1", "spine2"])
    assert reasons(sim(incast("host2-6", size="3MB"), **lab)) == {"headroom_full"}


@pytest.mark.parametrize(
    ("config", "code", "words"),
    [
        ({"nccl": {"NCCL_IB_TC": "unset"}}, "dscp-lossy", "NCCL_IB_TC is unset"),
        ({"nic": {"pfc": "off"}}, "pfc-one-sided", "off in the NIC"),
        ({"nic": {"dscp": 3}, "dscp": {3: 3}}, "priority-mismatch", "as priority 0"),
    ],
)
def test_a_nic_that_does_not_match_loses_packets(config, code, words):
    config = tight(buffer={"lossy_alpha": "1/64"}, **config)
    (finding,) = rocelab.check(lab_of(config=config)).findings
    assert (finding["code"], words in finding["problem"]) == (code, True)
    assert sim(BURST, config=config)["totals.drops"] > 0


def test_a_pause_that_stops_the_wrong_queue(broken):
    found, result = broken(
        ("MAP_PFC_PRIORITY_TO_QUEUE", "ROCE", "3", "5"), config=tight(hosts={"host1": {"rx_rate": "10G"}})
    )
    assert (codes(found), reasons(result)) == ({"priority-mismatch"}, {"headroom_full"})


def test_dscp_26_is_lossy_under_the_stock_map(tmp_path):
    (finding,) = rocelab.check(s6000(tmp_path)).findings
    assert (finding["code"], finding["setting"]) == ("dscp-lossy", "DSCP_TO_TC_MAP|AZURE")
    assert rocelab.check(tmp_path, settings={"config.nccl.NCCL_IB_TC": 14}).passed
    lab, burst = {"topology": {"kind": "sonic", "files": str(tmp_path)}}, incast("servers1-8", "servers0")
    assert sim(burst, config={"nic": {"dscp": 3}}, **lab)["totals.drops"] == 0 < sim(burst, **lab)["totals.drops"]


@pytest.mark.parametrize(
    ("changes", "config", "expected"),
    [
        ([], MARKING | {"ecn": "off"}, {"ecn-missing"}),
        ([("QUEUE", "Ethernet0|3", "wred_profile", None)], MARKING, {"ecn-unbound"}),
        (
            [("WRED_PROFILE", "ROCE_ECN", "ecn", "ecn_red"), ("WRED_PROFILE", "ROCE_ECN", "wred_green_enable", None)],
            MARKING,
            {"ecn-disabled"},
        ),
        ([], MARKING | {"ecn": {"kmin": "800KB"}}, {"ecn-late"}),
        ([("QUEUE", "Ethernet0|3", "wred_profile", "ECN")], MARKING, {"dangling-reference", "ecn-unbound"}),
    ],
)
def test_mistakes_that_leave_it_to_pfc(broken, changes, config, expected):
    two = [incast("host2-3", size="3MB")]
    sound = broken(workload=two, config=MARKING)[1]
    found, result = broken(*changes, workload=two, config=config)
    assert codes(found) == expected
    assert result["totals.ecn_marks"] == 0 < sound["totals.ecn_marks"]
    assert result["totals.pause_frames"] > 5 * sound["totals.pause_frames"]


def test_wred_without_ecn_drops_on_a_lossless_queue(broken):
    found, result = broken(("WRED_PROFILE", "ROCE_ECN", "ecn", "ecn_none"), config=MARKING)
    assert ([(each["code"], each["severity"]) for each in found.findings], reasons(result)) == (
        [("ecn-disabled", "error")],
        {"wred"},
    )


def test_pools_larger_than_the_memory_drop_before_they_pause(broken):
    config = {"extends": "pfc-only", "chip": {"buffer": "3MB"}, "buffer": {"alpha": "1"}}
    changes = [("BUFFER_POOL", name, "size", "30000000") for name in ("ingress_lossless_pool", "egress_lossless_pool")]
    found, result = broken(*changes, ("BUFFER_PROFILE", "egress_lossless_profile", "static_th", "0"), config=config)
    assert (codes(found), reasons(result), result["totals.pause_frames"]) == (
        {"pool-overcommitted"},
        {"buffer_full"},
        0,
    )


def test_cnps_behind_data_come_late():
    """host2's own port is congested by others, so the CNPs for its flow have that queue to cross."""
    workload = [
        incast("host3-5", "host2", "20MB", "other", dscp=24),
        incast("host2, host6", "host1", "6MB", start="400us"),
    ]
    deaf = {"host3-5": {"cc": "none"}}
    peaks_bytes = []
    for dscp in ({}, {48: 3}):
        lab = {
            "topology": STAR | {"hosts": 6},
            "config": {"dscp": dscp, "ecn": {"kmin": "50KB", "kmax": "200KB"}, "hosts": deaf},
        }
        assert codes(rocelab.check(lab_of(**lab))) == ({"cnp-behind-data"} if dscp else set())
        peaks_bytes.append(sim(*workload, **lab)["nodes.switch1.ports.Ethernet0.queues.3.peak_bytes"])
    assert peaks_bytes[1] > 1.25 * peaks_bytes[0]


@pytest.mark.parametrize(("ets", "starved"), [({3: 1}, "roce"), ({3: "strict"}, "other")])
def test_a_starved_class_gets_next_to_nothing(ets, starved):
    config = {"extends": "pfc-only", "ets": ets}
    assert codes(rocelab.check(lab_of(config=config))) == {"ets-starved"}
    workload = flow(size="1GB", name="roce"), flow("host3", size="1GB", name="other", dscp=0)
    delivered = {
        each["workload"]: each["delivered_bytes"] for each in sim(*workload, config=config, time_limit="300us")["flows"]
    }
    assert delivered[starved] < 0.03 * sum(delivered.values())


@pytest.mark.parametrize(
    "change", [("PORT_QOS_MAP", "*", "pfcwd_sw_enable", None), ("PFC_WD", "*", "action", "alert"), None]
)
def test_without_a_watchdog_a_stuck_nic_freezes_a_bystander(broken, change):
    lab = {"workload": [flow(size="5MB"), flow("host2", "host3", name="bystander", start="1ms")], "time_limit": "2s"}
    assert broken(config=tight(**STUCK), **lab)[1]["workloads.bystander.completed"]
    found, result = broken(
        *filter(None, [change]), config=tight(**STUCK, **({} if change else {"watchdog": "off"})), **lab
    )
    assert (codes(found), result["workloads.bystander.completed"]) == ({"no-watchdog"}, False)


def test_an_mtu_that_differs_across_a_link_drops_jumbo_packets():
    lab = lab_of(topology=CLOS, config={"switches": {"spine*": {"mtu": 5000}}})
    assert [(each["code"], each["severity"]) for each in rocelab.check(lab).findings] == [("mtu-mismatch", "warning")]
    stream = rocelab.Stream("host1", IP(dst=lab.address("host6")) / UDP() / bytes(8000))
    assert [drop["reason"] for drop in rocelab.send(lab, stream, sim=True).measured["drops"]] == ["mtu"]


def test_the_summary_says_where_pausing_and_marking_begin():
    (row,) = rocelab.check(lab_of(config=MARKING)).data["ports"]
    group = sim(flow(size="3MB"), config=tight(**STUCK), time_limit="1ms")[
        "nodes.switch1.ports.Ethernet4.priority_groups.3"
    ]
    assert row["xoff_at_bytes"] == pytest.approx(group["peak_bytes"], abs=4400)
    assert (list(row["lossless_dscps"]), row["marking_from_bytes"], row["cable_m"]) == ([24, 26], 20_000, 198)


def test_the_command_takes_a_bare_file_and_exits_by_its_findings(tmp_path):
    rocelab.render("victim", tmp_path)
    path = tmp_path / "leaf1/config_db.json"
    assert cli("check", path, cwd=tmp_path).returncode == 0
    edit_json(path, lambda data: data.pop("PFC_WD"))
    done = cli("check", path, "--json", cwd=tmp_path)
    assert (done.returncode, json.loads(done.stdout)["findings"][0]["code"]) == (1, "no-watchdog")
    assert "pfcwd start_default" in cli("check", path, cwd=tmp_path).stdout
    path.write_text('{"name": "package"}')
    done = cli("check", path, cwd=tmp_path)
    assert (done.returncode, "none of SONiC's tables" in done.stderr) == (2, True)


def test_spines_in_different_autonomous_systems_make_a_buffer_cycle_after_two_failures(tmp_path):
    """Routes then go down to a third leaf and up again, which a shared AS forbids."""
    topology = CLOS | {"leaves": 4, "hosts_per_leaf": 1}
    rocelab.render(lab_of(topology=topology), tmp_path / "fabric")
    for path in (tmp_path / "fabric").glob("*/frr.conf"):
        path.unlink()
    faults = [{"at": 0, "link_down": ["leaf1", "spine1"]}, {"at": "1ms", "link_down": ["leaf2", "spine2"]}]

    def problems():
        lab = lab_of(topology=sonic(tmp_path / "fabric"), faults=faults)
        return [each["problem"] for each in rocelab.check(lab).findings if each["code"] == "buffer-cycle"]

    def renumber(data):
        own = data["DEVICE_METADATA"]["localhost"]
        own["bgp_asn"] = "65000" if own["hostname"] == "spine2" else own["bgp_asn"]
        for peer in data["BGP_NEIGHBOR"].values():
            peer["asn"] = "65000" if peer["name"] == "spine2" else peer["asn"]

    assert problems() == []
    for path in (tmp_path / "fabric").glob("*/config_db.json"):
        edit_json(path, renumber)
    (problem,) = problems()
    assert problem.startswith("after the fault at 1 ms")


@pytest.mark.live
def test_with_its_own_routing_a_fabric_is_searched_for_cycles_in_frrs_routes(tmp_path):
    rocelab.render(lab_of(topology="dragonfly-small", config={"channels": 1}), tmp_path)
    assert codes(rocelab.check(tmp_path)) == codes(rocelab.check(tmp_path, frr=True)) == {"buffer-cycle"}
