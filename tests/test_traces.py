"""Importing traces, and the trace entry that they become."""

import gzip
import json
import struct

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

import rocelab
from support import STAR, cli, lab_of, shared, sim

NEAR = STAR | {"hosts": 4, "delay": "25ns"}


def run(made, folder):
    (folder / "lab.yml").write_text(made.text)
    return rocelab.run(folder / "lab.yml", sim=True, baseline=False)


def ops(made, program=0):
    return yaml.safe_load(made.text)["workload"][0]["programs"][program]["ops"]


@pytest.mark.parametrize(
    ("name", "ranks", "counts"),
    [
        ("nccl-tests/nccl_allreduce.log", 8, {"allreduce": 32}),
        ("nccl-tests/nccl_alltoall.log", 8, {"alltoall": 29}),
        (
            "nccl-tests/nccl_N10_G1.log",
            10,
            dict.fromkeys(("allreduce", "allgather", "reducescatter", "alltoall", "sendrecv"), 10),
        ),
        ("nccl-debug/nccl.log", 2, {"allreduce": 495}),
        ("kineto/nccl_data.json.gz", 2, {"allreduce": 15, "broadcast": 6}),
        ("kineto/sampled_rank-0.json.gz", 128, {"allreduce": 4, "alltoall": 4, "allgather": 2}),
        ("chakra/all_reduce.2.et", 4, {"allreduce": 1}),
        ("chakra/custom_allreduce.0.et", 8, {"send": 14, "recv": 14, "compute": 7}),
    ],
)
def test_every_sample_imports_with_its_counts_and_runs(name, ranks, counts, tmp_path):
    made = rocelab.import_trace(shared(f"workloads/{name}"), budget="1GB")
    assert {op: number for op, number in made.counts.items() if op != "compute" or op in counts} == counts
    result = run(made, tmp_path)
    assert (result.outcome, len(next(iter(result["workloads"].values()))["ranks"])) == ("finished", ranks)
    assert all(any(note in shown for shown in result["notes"]) for note in made.notes)


def test_measured_stands_beside_emulated_and_ten_real_h100s_agree_at_large_sizes(tmp_path):
    log = shared("workloads/nccl-tests/nccl_N10_G1.log")
    (tmp_path / "lab.yml").write_text(cli("import", log, cwd=tmp_path).stdout)
    assert "measured GB/s" in cli("run", "lab.yml", "--sim", "--no-baseline", "--out", ".", cwd=tmp_path).stdout
    row = rocelab.Result.load(tmp_path / "result.json")["workloads.allreduce1.sizes.1"]
    assert (row["size_bytes"], row["measured_us"], round(row["measured_busbw_gbs"], 2)) == (64 << 20, 2542.43, 47.51)
    assert row["busbw_gbs"] == pytest.approx(47.51, rel=0.03)


def test_rows_that_nccl_broke_in_two_are_read_and_windows_line_ends_change_nothing(tmp_path):
    log = shared("workloads/nccl-debug/nccl.log")
    made = rocelab.import_trace(log, format="nccl-tests")
    assert (made.counts, yaml.safe_load(made.text)["workload"][0]["measured"][0]) == ({"allreduce": 11}, "83.33us")
    (tmp_path / log.name).write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n"))
    assert rocelab.import_trace(tmp_path / log.name, format="nccl-tests") == made


def test_our_own_sweep_comes_back(tmp_path):
    cli("run", "nccl-sweep", "--sim", "--set", "workload.0.kind=reducescatter", "--out", ".", cwd=tmp_path)
    made = rocelab.import_trace(tmp_path / "sweep.nccl-tests.txt", ranks=4)
    row = run(made, tmp_path)["workloads.reducescatter1.sizes"][-1]
    assert (row["size_bytes"], row["time_us"]) == (32 << 20, pytest.approx(row["measured_us"], rel=0.01))


def test_a_trace_too_large_for_the_lab_is_scaled_down_or_refused(tmp_path):
    made = rocelab.import_trace(shared("workloads/kineto/sampled_rank-0.json.gz"), topology="star", budget="200MB")
    result = run(made, tmp_path)
    assert 100e6 < result["workloads.trace.bytes"] <= 200e6
    assert all(
        any(words in note for note in result["notes"]) for words in ("from 128 ranks to the lab's 9", "scaled to 1/")
    )
    with pytest.raises(rocelab.InputError, match="8 ranks and the lab 6 GPUs"):
        rocelab.import_trace(shared("workloads/chakra/custom_allreduce.0.et"), topology="dragonfly-small")


def kernel(name, ts, dur, **args):
    return {"ph": "X", "cat": "kernel", "name": name, "ts": ts, "dur": dur, "args": args}


def profile(path, *events, rank=0, world=4):
    document = {"distributedInfo": {"rank": rank, "world_size": world}, "traceEvents": events[::-1]}
    path.write_bytes(gzip.compress(json.dumps(document).encode()))
    return path


def described(name="allreduce", elements=1000, members="[0, 1, 2, 3]", group="0"):
    sizes = {"In msg nelems": elements, "dtype": "BFloat16", "Group size": members.count(",") + 1}
    return {"Collective name": name, "Process Group Ranks": members, "Process Group Name": group, **sizes}


def test_a_profile_keeps_what_overlapped_and_what_waited(tmp_path):
    events = [
        kernel("gemm", 0, 100),
        kernel("ncclDevKernel", 100, 50, **described()),
        kernel("gemm", 100, 200),
        kernel("ncclDevKernel", 300, 900, **described("_allgather_base", members="[0, 2]", group="1")),
        kernel("gemm", 1200, 40),
    ]
    made = rocelab.import_trace(profile(tmp_path / "t.json.gz", *events))
    assert ops(made) == [
        {"op": "compute", "time": "100us", "id": "n1"},
        {"op": "allreduce", "size": 2000},
        {"op": "compute", "time": "200us", "after": "n1"},
        {"op": "allgather", "size": 4000, "group": "g1"},
        {"op": "compute", "time": "40us"},
    ]
    assert yaml.safe_load(made.text)["workload"][0]["groups"] == {"g1": ["0, 2", "1, 3"]}
    assert run(made, tmp_path)["workloads.trace.time_us"] == pytest.approx(340, abs=1)


def test_with_every_ranks_profile_a_straggler_holds_up_the_others(tmp_path):
    for rank in (0, 1):
        events = (
            kernel("gemm", 0, 100 + 400 * rank),
            kernel("nccl", 100 + 400 * rank, 401 - 400 * rank, **described(members="[0, 1]")),
        )
        profile(tmp_path / f"{rank}.json.gz", *events, kernel("gemm", 501, 900 - 800 * rank), rank=rank, world=2)
    assert run(rocelab.import_trace(tmp_path), tmp_path)["workloads.trace.time_us"] == pytest.approx(1400, abs=1)


def log_of(rank, calls):
    """Two servers of two GPUs: all ranks, and a pair across the servers."""
    head = f"node{rank // 2}:{100 + rank}:7 [{rank % 2}] NCCL INFO"
    place = f"cudaDev {rank % 2} nvmlDev {rank % 2} busId {rank % 2}000"
    lines = [
        f"{head} comm 0xa rank {rank} nranks 4 {place} commId 0x1 - Init COMPLETE",
        f"{head} ncclCommSplit comm 0xb rank {rank // 2} nranks 2 {place} "
        f"parent 0xa splitCount 1 color {rank % 2} key 0 - Init COMPLETE",
    ]
    form = (
        "{} {}: opCount 0 sendbuff (nil) recvbuff 0x2 count {} datatype 9 op 0 root {} comm {} [nranks={}] stream 0x3"
    )
    return "\n".join(lines + [form.format(head, *call, 4 if call[-1] == "0xa" else 2) for call in calls]) + "\n"


def test_a_log_of_all_ranks_gives_its_servers_groups_and_peers(tmp_path):
    for rank in range(4):
        other = 1 - rank // 2
        calls = [("AllGather", 1000, 0, "0xa"), ("Send", 500, other, "0xb"), ("Recv", 500, other, "0xb")]
        calls += [("Broadcast", 300, 1, "0xb")] + [("AllReduce", 9, 0, "0xa")] * (rank == 0)
        (tmp_path / f"{rank}.log").write_text(log_of(rank, calls))
    made = rocelab.import_trace(*tmp_path.glob("*.log"))
    assert yaml.safe_load(made.text)["topology"]["gpus_per_server"] == 2
    assert any("only some ranks reached" in note for note in made.notes)
    trace = run(made, tmp_path)["workloads.trace"]
    assert trace["bytes"] + trace["in_server_bytes"] == 3 * 8000 + 4 * 1000 + 2 * 600


def test_one_ranks_log_stands_for_all_even_where_its_sends_have_no_match(tmp_path):
    (tmp_path / "a.log").write_text(
        log_of(0, [("Send", 500, 1, "0xa"), ("AllReduce", 8, 0, "0xb"), ("Recv", 500, 1, "0xa")])
    )
    made = rocelab.import_trace(tmp_path / "a.log")
    assert [op.get("alone") for op in ops(made)] == [True, None, True]
    assert run(made, tmp_path)["workloads.trace.bytes"] == 4 * 2 * 1000 + 2 * 2 * 16


def test_an_old_profile_gives_a_gathers_group_size_by_its_tensors():
    made = rocelab.import_trace(shared("workloads/kineto/sampled_rank-0.json.gz"), budget="1GB")
    assert [op["size"] for op in ops(made) if op["op"] == "allgather"] == [1 << 30] * 2


def test_a_batch_of_sends_and_receives_shares_its_kernel_and_holds_up_compute(tmp_path):
    def call(name, ts, peer):
        return kernel("record_param_comms", ts, 1, **described(name, 10**6), **peer) | {"cat": "cpu_op"}

    events = call("send", 1, {"Dst Rank": 1}), call("recv", 3, {"Src Rank": 3}), kernel("ncclSendRecv", 5, 9000)
    made = rocelab.import_trace(profile(tmp_path / "t.json.gz", *events, kernel("gemm", 9005, 100)))
    assert run(made, tmp_path)["workloads.trace.time_us"] == pytest.approx(2e6 / 48e3 + 100, abs=2)


def test_a_launchers_prefixes_and_repeated_peers_change_no_bytes(tmp_path):
    for rank in range(4):
        calls = [("Send", 500, (rank + 1) % 4, "0xa")] * 2 + [("Recv", 500, (rank - 1) % 4, "0xa")] * 2
        lines = log_of(rank, calls).splitlines()
        (tmp_path / f"{rank}.log").write_text("".join(f"[1,{rank}]<stdout>:{line}\n" for line in lines))
    trace = run(rocelab.import_trace(*tmp_path.glob("*.log")), tmp_path)["workloads.trace"]
    assert trace["bytes"] == 2 * 2 * 1000


def test_the_groups_of_a_split_run_go_at_once_and_each_run_keeps_its_servers(tmp_path):
    def output(*devices):
        lines = [
            f"#  Rank {n} Group {group} Pid 1 on {host} device 0 [0x1] H100" for n, (group, host) in enumerate(devices)
        ]
        return "\n".join(
            ["# Collective test starting: all_reduce_perf", *lines, "1024 256 float sum -1 9.0 0.1 0.1 0\n"]
        )

    (tmp_path / "a.log").write_text(output((0, "a"), (1, "a"), (0, "b"), (1, "b")) + output((0, "a"), (0, "b")))
    entries = yaml.safe_load(rocelab.import_trace(tmp_path / "a.log").text)["workload"]
    assert [(entry["hosts"], entry.get("after")) for entry in entries] == [
        ("host1, host3", None),
        ("host2, host4", None),
        ("host1, host3", "allreduce1, allreduce2"),
    ]


@settings(max_examples=150)
@given(
    name=st.sampled_from(["a.0.et", "a.json", "a.log", "a.json.gz"]),
    data=st.binary(max_size=60),
    cut=st.integers(0, 80),
)
def test_a_damaged_file_is_a_clear_error(tmp_path_factory, name, data, cut):
    whole = (
        b"\x00" + struct.pack("B", 4) + b"\x08\x01\x18\x07"
        if ".et" in name
        else b'{"traceEvents": [{"ph": "X", "name": 1}], "distributedInfo": {"world_size": 2}}'
    )
    path = tmp_path_factory.mktemp("trace") / name
    path.write_bytes(whole[:cut] + data)
    with pytest.raises(rocelab.InputError, match=name):
        rocelab.import_trace(path)


def trace(*programs, **more):
    return {"name": "t", "kind": "trace", "hosts": "all", "programs": list(programs), **more}


SEND, RECV = {"op": "send", "size": "1MB", "peer": "+1"}, {"op": "recv", "size": "1MB", "peer": "-1"}


def test_a_send_waits_for_its_receive_unless_it_is_eager():
    programs = {"ranks": 0, "ops": [SEND]}, {"ranks": 1, "ops": [{"op": "compute", "time": "1ms"}, RECV]}
    times_us = [sim(trace(*programs, eager=eager), topology=NEAR)["workloads.t.time_us"] for eager in (False, True)]
    assert times_us == pytest.approx([1000 + 1e6 * 4178 / 4096 / 12_500, 1000], abs=1)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        (trace({"ops": [SEND, RECV]}), "wait for each other for ever"),
        (trace({"ops": [SEND]}), r"op 1 of rank 0 \(send\) has no counterpart on rank 1"),
        (trace({"ranks": "0-2", "ops": [{"op": "allreduce", "size": 8}]}), "no counterpart on rank 3"),
        (trace({"ops": [SEND, RECV | {"size": 5}]}), "make them agree"),
        (trace({"ops": [{"op": "compute", "time": "1us", "after": "x"}]}), "no earlier op has the id 'x'"),
        (trace({"ops": [{"op": "reduce", "size": 8, "group": "g"}]}, groups={"g": ["0-4"]}), "names rank 4"),
        (trace({"ops": [{"op": "compute", "size": 8}]}), "compute needs time"),
    ],
)
def test_mistakes_are_named(entry, words):
    with pytest.raises(rocelab.InputError, match=words):
        lab_of(entry, topology=NEAR)
