"""Schedulers as their variables describe them, and simulations of NFS and of a large node."""

import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import PARSPAN, PREFIX, ask, build, new_folder, report, run, warns
from stored import Samples
from test_mpi import mpirun, need, program, step, tasks

RUN = [PARSPAN, "run", "--threads", "1", "--format", "json", "-o"]
PTY = step(0, 8) | {"SLURM_PTY_PORT": 40000}
MIB = 1 << 20
NOBODY = 65534


@pytest.fixture
def folder():
    return new_folder() / "profile"


def mock(source):
    return {"LD_PRELOAD": build(source, "gcc", "-shared", "-fPIC", "-fno-openmp")}


def launch(folder, environments):
    """As in MPI_Init, no rank goes on until all have started. Returns what each printed."""
    meeting = new_folder()
    script = (f"touch {meeting}/$$; until [ $(ls {meeting} | wc -l) = {len(environments)} ]; "
              f"do sleep 0.02; done; exec {tasks(10)[0]} 10")
    with ThreadPoolExecutor(len(environments)) as pool:
        return list(pool.map(lambda env: run(*RUN, folder, "--", "sh", "-c", script, env=env,
                                             timeout=30), environments))


def only_report(ranks):
    (text,) = [done.stdout for done in ranks if done.stdout]
    return json.loads(text)


@pytest.mark.parametrize("plug_in", [{}, {"PMI_RANK": 0, "PMI_SIZE": 8}, {"PMIX_RANK": 0}])
def test_a_command_in_sruns_shell_is_no_rank(folder, plug_in):
    shell = ["setsid", "-w", "bash", "-c", 'set -m; SLURM_TASK_PID=$$ "$@"; exit', "bash"]
    for options in ([], ["--repeat", 2]):
        done = run(*shell, *RUN, folder, *options, "--", *tasks(10), env=PTY | plug_in)
        result = json.loads(done.stdout)
        assert result["complete"] and result["job"] is None


@pytest.mark.parametrize("task", [["bash"], ["setsid", "-w", "bash"]], ids=["nested", "pty"])
def test_a_step_with_a_pty_port_still_has_ranks(folder, task):
    script = [*task, "-c", 'SLURM_TASK_PID=$$ "$@"; exit', "bash"]
    ranks = [run(*script, *RUN, folder, "--", *tasks(10), env=PTY | step(n, 2)) for n in (0, 1)]
    assert only_report(ranks)["job"]["size"] == 2


def test_mpiexec_in_sruns_shell_starts_ranks(folder):
    mpi = need("mpich")
    done = run(*mpirun(mpi), *RUN, folder, "--", program(mpi), "serial_master",
               env=PTY | step(0, 2))
    assert json.loads(done.stdout)["job"]["size"] == 2


def test_a_rank_that_is_alone_says_where_the_report_is(folder):
    done = run(*RUN, folder, "--", *tasks(10), env=step(0, 8))
    assert not done.stdout and f"`parspan report {folder}`" in done.stderr
    assert warns(report(folder), "lacks ranks 1-7")


@pytest.mark.parametrize("variables, size", [
    (lambda job, n: {"PALS_APID": job, "PALS_RANKID": n, "PMI_RANK": n}, None),
    (lambda job, n: {"PALS_APID": job, "PALS_RANKID": n, "PMI_RANK": n, "PMI_SIZE": 3}, 3),
    (lambda job, n: {"FLUX_JOB_ID": job, "FLUX_TASK_RANK": n, "FLUX_JOB_SIZE": 3} | step(0), 3),
    (lambda job, n: {"PMIX_NAMESPACE": job, "PMIX_RANK": n}, None),
    (lambda job, n: {"NOVEL_RANK": n} | step(0, 1), None),
    (lambda job, n: {"PARSPAN_MPI": 1}, None),
], ids=["pals", "pals-with-size", "flux", "pmix", "unknown", "unknown-without-hints"])
def test_each_job_has_one_profile_and_one_report(folder, variables, size):
    jobs = [only_report(launch(folder, [variables(job, n) for n in range(3)])) for job in "ab"]
    for result, path in zip(jobs, [folder.with_suffix(".old"), folder]):
        assert result["complete"] and len(result["processes"]) == 3
        assert (result["job"] or {}).get("size") == size
        assert report(path)["pid"] == result["pid"]


def test_a_late_rank_of_a_job_without_a_size(folder):
    first, late = [run(*RUN, folder, "--", *tasks(10), env={"PALS_APID": "a", "PALS_RANKID": n})
                   for n in (1, 0)]
    assert first.stdout and "rank 0 began after the job's report" in late.stderr
    assert len(report(folder)["processes"]) == 2


@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
def test_mpi_numbers_the_ranks_of_an_unknown_launcher(folder, mpi):
    """The launcher's variables are hidden, and MPI gets its rank from its server."""
    script = new_folder() / "hide"
    names = "PMI_RANK PMI_SIZE" if mpi == "mpich" else "OMPI_COMM_WORLD_RANK OMPI_COMM_WORLD_SIZE"
    script.write_text(f"export OTHER_RANK=0; unset {names}; exec \"$@\"")
    hydra = ["-pmi-port"] if mpi == "mpich" else []
    done = run(*mpirun(need(mpi)), *hydra, "sh", script, *RUN, folder, "--",
               program(mpi), "barrier")
    assert json.loads(done.stdout)["complete"] and json.loads(done.stdout)["job"]["size"] == 2
    assert [ask("report", "--rank", n, folder)["rank"] for n in (0, 1)] == [0, 1]
    assert report(folder)["job"]["heavy"] == [1]


def test_mpi_overrules_the_variables(folder):
    run(*RUN, folder, "--", program(need("mpich")), "barrier", env=step(5, 8))
    assert report(folder)["job"] is None


def test_a_rank_runs_though_the_path_is_busy(folder):
    command = [PARSPAN, "record", "-o", folder, "--", "sh", "-c"]
    with subprocess.Popen([*command, f"echo; read line; {tasks(10)[0]} 10"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        done = run(*command, "echo $LD_PRELOAD; exit 7", env={"NOVEL_RANK": 1}, status=7)
    assert done.stdout == "\n" and "runs without a profile" in done.stderr
    assert report(folder)["tasks"] == 10


def test_a_second_recording_waits_for_the_first_ones_ranks(folder):
    def rank(number):
        for count in (10, 20):
            run(PARSPAN, "record", "-o", folder, "--", "sh", "-c",
                f"{tasks(count)[0]} {count}; sleep {number / 2}", env=step(number, 2))

    with ThreadPoolExecutor(2) as pool:
        slow = pool.submit(rank, 1)
        while not (folder / "rank-1.job").exists() and not slow.done():
            time.sleep(0.01)
        rank(0)
        slow.result()
    results = [report(folder.with_suffix(".old")), report(folder)]
    assert [(r["complete"], r["tasks"]) for r in results] == [(True, 10), (True, 20)]


@pytest.fixture
def nfs():
    return mock("cluster_nfs.c") | {"NFS_LOG": new_folder() / "log"}


def test_nfs_seldom_has_to_write_a_part_back(folder, nfs):
    run(PARSPAN, "record", "-o", folder, "--threads", 1, "--", *tasks(1000000), env=nfs)
    (part,) = folder.glob("*.part")
    calls = nfs["NFS_LOG"].read_text().split()
    assert part.stat().st_size > 4 * MIB and calls.count("close") <= 12 and calls.count("lock") <= 8
    assert part.stat().st_size == int.from_bytes(part.read_bytes()[16:24], "little")
    result = report(folder)
    assert result["complete"] and result["tasks"] == 1000000


def test_folding_on_nfs(folder, nfs):
    run(PARSPAN, "record", "-o", folder, "--max-size", "1M", "--", *tasks(400000), env=nfs)
    result = report(folder)
    assert (result["complete"], result["folded"], result["tasks"]) == (True, True, 400000)


def test_a_quota_on_nfs(folder, nfs):
    done = run(PARSPAN, "record", "-o", folder, "--", *tasks(400000), env=nfs | {"NFS_QUOTA": MIB})
    result = report(folder)
    assert "quota" in done.stderr and not result["complete"] and result["tasks"] > 10000


@pytest.mark.parametrize("job", [{}, {"NOVEL_RANK": 0}], ids=["alone", "rank"])
def test_an_empty_recording_on_nfs_restores_the_profile(folder, nfs, job):
    run(PARSPAN, "record", "-o", folder, "--", *tasks(10), env=nfs)
    run(PARSPAN, "record", "-o", folder, "--", "true", env=nfs | job)
    assert report(folder)["tasks"] == 10 and list(folder.parent.iterdir()) == [folder]


def rings(folder, env, parspan=PARSPAN, binary=None, **how):
    """The sizes of the launcher's rings in KiB, without their first pages."""
    script = f"cat /proc/$PPID/maps; exec {binary or tasks(10)[0]}"
    done = run(parspan, "record", "-o", folder, "--", "sh", "-c", script, env=env, **how)
    found = re.findall(r"^(\w+)-(\w+) .*perf_event", done.stdout, re.M)
    assert Samples(folder).by_timer == (not found)
    return [(int(end, 16) - int(start, 16) - resource.getpagesize()) >> 10 for start, end in found]


@pytest.fixture
def node(folder):
    if not rings(folder, {}):
        pytest.skip("needs perf_event")
    return mock("cluster_node.c") | {"NODE_CPUS": 256}


@pytest.mark.parametrize("allowed, variables, sizes", [
    (2, {}, [1024] * 2),
    (2, {"PMI_RANK": 0, "PMI_SIZE": 128, "MPI_LOCALNRANKS": 128}, [512] * 2),
    (256, {"PMI_RANK": 0, "PMI_SIZE": 128, "MPI_LOCALNRANKS": 128}, []),
    (256, step(0, 512) | {"SLURM_STEP_NUM_NODES": 4}, []),
    (12, step(0, 512) | {"SLURM_STEP_NUM_NODES": 32}, [512] * 12),
], ids=["alone", "bound", "unbound", "unbound-in-slurm", "hybrid-job"])
def test_rings_follow_the_allowed_cpus(folder, node, allowed, variables, sizes):
    if os.getuid() != 0 and resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] in range(8 * MIB):
        pytest.skip("needs to lock 8 MiB")
    assert rings(folder, node | variables | {"NODE_ALLOWED": allowed}) == sizes


@pytest.mark.skipif(os.getuid() != 0, reason="needs to become another user")
def test_the_timer_takes_over_from_rings_that_would_be_too_small(node):
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        shutil.copytree(PREFIX, home / "prefix")
        os.chown(home, NOBODY, NOBODY)
        env = node | {"LD_PRELOAD": shutil.copy(node["LD_PRELOAD"], home),
                      "NODE_ALLOWED": 4 * os.cpu_count()}
        assert [] == rings(
            home / "profile", env, home / "prefix/bin/parspan", shutil.copy(tasks(1)[0], home),
            cwd=home, user=NOBODY, group=NOBODY, extra_groups=[],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_a_program_that_leaves_its_cpus(folder, node):
    here, there, *_ = os.sched_getaffinity(0)
    for cpu in (here, there):
        done = run("taskset", "-c", here, PARSPAN, "record", "-o", folder, "--",
                   "taskset", "-c", cpu, *tasks(10))
        assert ("took no samples there" in done.stderr) == (cpu == there)
