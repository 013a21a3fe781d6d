"""Hashing, spraying, adaptive routing, selective repeat and credits."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rocelab
from support import CLOS, FAT_TREE, RING_OF_SIX, STAR, cli, edit_json, flow, incast, lab_of, sim, tight, write_lab

SHUFFLE = {"name": "all", "kind": "alltoall", "hosts": "all", "size": "16KB"}
WIDE = CLOS | {"spines": 4}


def send_us(size_bytes, speed_gbps=100):
    return size_bytes * 4178 / 4096 * 8 / speed_gbps / 1000


def shares(result, leaf="leaf1"):
    """Of the packets that went up from that leaf, by spine."""
    ports = result[f"nodes.{leaf}.ports"].values()
    packets = [port["queues"].get("3", {}).get("tx_packets", 0) for port in ports if "spine" in port["peer"]]
    return [each / sum(packets) for each in packets]


def test_one_seed_on_two_tiers_polarises_a_fat_tree():
    def cores_used(config):
        result = sim(SHUFFLE, topology=FAT_TREE, config=config)
        return {each["path"][3] for each in result["flows"] if len(each["path"]) == 7}

    assert cores_used({"chip": {"hash_seed": 5}}) == {"core1", "core4"}
    assert len(cores_used({"chip": {"hash_seed": 5}, "switches": {"spine*": {"chip": {"hash_seed": 6}}}})) == 4
    assert len(cores_used("lossless")) == 4


def test_without_the_source_port_in_the_hash_more_queue_pairs_find_no_more_paths(tmp_path):
    entry = {"kind": "broadcast", "hosts": "host1, host4", "size": "1MB"}
    entry["nccl"] = {"NCCL_IB_QPS_PER_CONNECTION": 16, "NCCL_IB_SPLIT_DATA_ON_QPS": 1}

    def spines(config):
        return len({each["path"][2] for each in sim(entry, topology=WIDE, config=config)["flows"]})

    assert (spines("lossless"), spines({"ecmp_hash": "src_ip, DST_IP"})) == (4, 1)
    rocelab.render(lab_of(topology=WIDE), tmp_path)
    table = {"SWITCH_HASH": {"GLOBAL": {"ecmp_hash": ["DST_IP", "VLAN_ID", "INNER_SRC_IP"]}}}
    edit_json(tmp_path / "leaf1/config_db.json", lambda data: data.update(table))
    assert spines({"config_db": str(tmp_path)}) == 1


def test_over_many_seeds_one_queue_pair_is_slower_than_eight_and_spraying_is_near_the_ideal():
    pairs = "config.nccl.NCCL_IB_QPS_PER_CONNECTION"
    variants = {
        "one": {pairs: 1},
        "eight": {pairs: 8},
        "spray": {"config": "spray"},
        "adaptive": {"config": "adaptive"},
    }
    found = rocelab.compare("balancing", variants, seeds=12)
    times_us = {name: found[f"variants.{name}.workloads.job.headline_us"] for name in variants}
    assert times_us["one"]["mean"] > 1.3 * times_us["eight"]["mean"] > 1.3 * times_us["spray"]["mean"]
    assert max(times_us["spray"]["max"], times_us["adaptive"]["max"]) < 1.1 * send_us(8 << 20)
    assert found["variants.spray.totals.retransmits.max"] == 0


def test_spraying_is_blind_to_a_slow_uplink_and_adaptive_routing_is_not():
    topology = CLOS | {"links": [{"between": ["leaf1", "spine1"], "speed": "10G"}]}
    sprayed, adapted = (sim(flow("host1", "host4", "10MB"), topology=topology, config=c) for c in ("spray", "adaptive"))
    assert shares(sprayed) == pytest.approx([0.5, 0.5], abs=0.03)
    assert adapted["workloads.f.time_us"] == pytest.approx(send_us(10e6), rel=0.03)


def test_go_back_n_cannot_live_with_spraying():
    topology = CLOS | {"links": [{"between": ["leaf1", "spine1"], "cable": "200m"}]}
    config = {"extends": "spray", "nic": {"recovery": "go-back-n", "timeout": 8}}
    result = sim(flow("host1", "host4", "200KB"), topology=topology, config=config)
    assert (result["totals.drops"], result["totals.retransmits"] > 49) == (0, True)


def test_selective_repeat_sends_again_only_what_was_lost():
    def run(recovery):
        faults = [{"at": 0, "lossy": ["host2", "switch1"], "rate": "1%", "for": "700us"}]
        return sim(flow(size="10MB"), config={"nic": {"recovery": recovery, "timeout": 8}}, faults=faults)

    selective, going_back = run("selective-repeat"), run("go-back-n")
    lost = next(drop["packets"] for drop in selective["drops"] if drop["node"] == "host2")
    assert 10 < lost == selective["totals.retransmits"] < going_back["totals.retransmits"] / 10
    assert selective["workloads.f.time_us"] == pytest.approx(send_us(10e6 + lost * 4096), rel=0.01)


@settings(max_examples=40)
@given(
    balancing=st.sampled_from(["ecmp", "spray", "adaptive"]),
    control=st.sampled_from(["pfc-only", "lossy", "credits"]),
    rate=st.sampled_from(["1e-9", "1e-3", "5%"]),
    ack_every=st.sampled_from([1, 7]),
    seed=st.integers(0, 99),
)
def test_with_selective_repeat_every_byte_arrives_once_whatever_is_lost(balancing, control, rate, ack_every, seed):
    nic = {"recovery": "selective-repeat", "timeout": 12, "ack_every": ack_every}
    config = tight(control, chip={"balancing": balancing}, nic=nic)
    faults = [
        {"at": 0, "lossy": ["leaf1", "spine1"], "rate": rate},
        {"at": "30us", "link_down": ["leaf2", "spine2"], "for": "9us"},
    ]
    result = sim(
        incast("host2-6", size="500KB"),
        SHUFFLE | {"size": "1MB"},
        topology=CLOS,
        config=config,
        faults=faults,
        seed=seed,
    )
    assert (result.outcome, result["totals.in_flight"]) == ("finished", 0)
    assert all(each["delivered_bytes"] == each["bytes"] for each in result["flows"])


def test_credits_lose_nothing_without_headroom_and_never_overfill_the_buffer():
    result = sim(incast(), config={"extends": "credits", "buffer": {"headroom": 1}})
    assert (result["totals.drops"], result["totals.pause_frames"]) == (0, 0)
    assert result["workloads.burst.time_us"] == pytest.approx(send_us(8e6), rel=0.01)
    held_bytes = result["nodes.switch1.ports.Ethernet4.priority_groups.3.peak_bytes"]
    assert 0.8 * 131_072 < held_bytes <= 131_072 * 4318 / 4160  # counted in cells


def test_too_few_credits_for_the_cable_cost_throughput_and_are_no_congestion():
    result = sim(flow(size="10MB"), topology=STAR | {"delay": "50us"}, config="credits")
    frames_in_a_round_trip = 131_072 // 4160
    assert result["workloads.f.time_us"] == pytest.approx(10e6 / 4096 / frames_in_a_round_trip * 100.3 + 100, rel=0.02)
    assert result["spreading.depth"] == 0


def test_under_credits_congestion_still_spreads_and_can_deadlock():
    victim = flow("host5", "host2", "3MB", "victim")
    result = sim(
        incast("host3-4", size="5MB"),
        victim,
        topology=CLOS | {"spines": 1, "fabric_links": {"speed": "400G"}},
        config="credits",
    )
    assert (result["spreading.roots.0.peer"], result["workloads.victim.hol_blocked_us"] > 100) == ("host1", True)
    entry = {"kind": "permutation", "hosts": "all", "shift": 2, "size": "10MB"}
    outcomes = [sim(entry, topology=RING_OF_SIX, config={"extends": "credits", "channels": n}).outcome for n in (1, 2)]
    assert outcomes == ["deadlocked", "finished"]


def test_credits_are_refused_live():
    with pytest.raises(rocelab.InputError, match="use --sim"):
        rocelab.run(lab_of(flow(), config="credits"))


def test_compare_runs_every_combination_as_run_does(tmp_path):
    arguments = "compare", "incast", "--config", "lossy,credits", "--vary", "topology.speed=25G,100G", "--seeds", "2"
    found = json.loads(cli(*arguments, "--set", "workload.0.size=1MB", "--json", cwd=tmp_path).stdout)
    assert list(found["variants"]) == [f"{c}, speed={s}" for c in ("lossy", "credits") for s in ("25G", "100G")]
    alone = rocelab.load_lab("incast", settings=["config=credits", "topology.speed=25G", "workload.0.size=1MB"], seed=2)
    assert found["variants"]["credits, speed=25G"]["runs"][1]["digest"] == rocelab.run(alone, sim=True).digest
    refused = cli("compare", "victim", "--topology", "leaf-spine,star", cwd=tmp_path)
    assert (refused.returncode, "error: star: " in refused.stderr) == (2, True)


def test_a_gap_is_asked_for_within_twice_the_wait_of_its_class():
    faults = [{"at": 0, "lossy": ["leaf1", "host1"], "rate": "1e-3", "for": "700us"}]
    for dscp, wait_us in ((26, 1000), (0, 100)):
        result = sim(flow("host1", "host4", "10MB", dscp=dscp), topology=CLOS, config="spray", faults=faults)
        assert result["totals.retransmits"] > 1
        assert result["workloads.f.time_us"] < send_us(10e6) + 2 * wait_us


@pytest.mark.parametrize(
    ("topology", "config", "words"),
    [
        (FAT_TREE, {"chip": {"hash_seed": 1}}, "polarises"),
        (CLOS, {"extends": "spray", "nic": {"recovery": "go-back-n"}}, "takes for loss"),
        (CLOS, {"chip": {"credit_buffer": "1MB"}}, "has no effect"),
        (CLOS, {"extends": "credits", "pfc": "off"}, "none has credits"),
        (CLOS | {"cable": "2km"}, "credits", "needs a credit_buffer of 265.1 KB"),
    ],
)
def test_an_option_that_cannot_do_its_job_is_noted(topology, config, words):
    assert any(words in note for note in rocelab.check(lab_of(topology=topology, config=config)).data["notes"])


def test_the_largest_credit_buffer_that_is_taken_loses_nothing():
    config = {"extends": "credits", "asic": "trident2", "chip": {"credit_buffer": "1GB"}}
    with pytest.raises(rocelab.InputError, match="lower chip") as refusal:
        lab_of(config=config)
    config["chip"]["credit_buffer"] = str(refusal.value).split()[-1]
    assert sim(incast(size="10MB"), config=config)["totals.drops"] == 0


def test_compare_keeps_the_jobs_nccl_settings_and_takes_lists(tmp_path):
    entry = {"kind": "allreduce", "hosts": "all", "size": "1MB"}
    lab = write_lab(tmp_path, entry, topology=CLOS, config={"nccl": {"NCCL_ALGO": "tree"}})
    arguments = "--config", "lossless", "--vary", "config.ecmp_hash=[SRC_IP,DST_IP],[DST_IP]", "--json"
    variants = json.loads(cli("compare", lab, *arguments, cwd=tmp_path).stdout)["variants"]
    alone = rocelab.run(rocelab.load_lab(lab, settings={"config.ecmp_hash": "DST_IP"}), sim=True)
    assert (len(variants), variants["lossless, [DST_IP]"]["runs"][0]["digest"]) == (2, alone.digest)
    with pytest.raises(rocelab.InputError, match="replaces what is being compared"):
        rocelab.compare(lab, {"a": {"config": "lossy"}}, settings={"config": "spray"})


def test_a_link_that_is_short_of_credits_becomes_the_root_once_the_incast_is_over():
    topology = CLOS | {"spines": 1, "links": [{"between": ["leaf1", "spine1"], "cable": "2km"}]}
    config = {"extends": "credits", "chip": {"credit_buffer": "128KiB"}}
    result = sim(flow("host4", size="20MB"), incast("host2-3"), topology=topology, config=config)
    roots = {(root["node"], root["peer"]): root for root in result["spreading.roots"]}
    assert roots["leaf1", "host1"]["last_us"] < result["workloads.burst.time_us"] + 100
    assert roots["spine1", "leaf1"]["last_us"] > result["workloads.f.time_us"] - 100


def test_under_credits_no_queue_is_paused_while_it_sends():
    result = sim(incast("host3-6"), topology=CLOS, config="credits")
    queues = [
        q for node in result["nodes"].values() for port in node["ports"].values() for q in port["queues"].values()
    ]
    busiest_us = max(q["paused_us"] + (q["tx_bytes"] + 20 * q["tx_packets"]) * 8e-5 for q in queues if q["paused_us"])
    assert 0.9 < busiest_us / result["virtual_time_us"] <= 1
