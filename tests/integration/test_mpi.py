"""Jobs of Open MPI and MPICH on this machine, and of srun as its variables describe them."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import (
    MS, PARSPAN, PREFIX, PROGRAMS, ask, build, new_folder, report, rows_at, run, warns,
)

SOURCE = "mpi-ranks.c"
OPTIONS = {
    "openmpi": ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
                "--mca", "btl", "self,vader", "--mca", "pml", "ob1"],
    "mpich": [],
}
RECORD = [PARSPAN, "record", "--threads", 1, "-o"]


def need(mpi):
    if not shutil.which(f"mpicc.{mpi}") or not any(PREFIX.rglob("libparspan-mpi.so")):
        pytest.skip(f"needs {mpi}, and a build with MPI")
    return mpi


@pytest.fixture(params=OPTIONS)
def mpi(request):
    return need(request.param)


def mpirun(mpi):
    return [f"mpirun.{mpi}", *OPTIONS[mpi], "-n", 2]


def program(mpi, *flags):
    return build(SOURCE, f"mpicc.{mpi}", "-fno-optimize-sibling-calls", *flags)


def record_job(mpi, *command, options=(), **how):
    folder = new_folder() / "profile"
    run(*mpirun(mpi), *RECORD, folder, *options, "--", *command, **how)
    return folder


def by_rank(result):
    return {process["rank"]: process for process in result["processes"]}


def assert_rank_0_waited(folder, tag, source=SOURCE):
    """Spinning until rank 1 is done would give it about as much work."""
    result = ask("report", "--rank", 0, folder)
    ranks = by_rank(result)
    assert result["complete"] and result["job"]["heavy"] == [1], result["warnings"]
    assert ranks[0]["work_ns"] < ranks[1]["work_ns"] - 70 * MS
    assert rows_at(result["mpi_calls"], source, tag)[0]["wait_ns"] > 0
    assert result["basis"] != "lower-bound" and not result["job"]["unintercepted"]
    return result


@pytest.mark.timing
def test_waiting_is_not_work(mpi):
    result = assert_rank_0_waited(record_job(mpi, program(mpi), "barrier"), "barrier")
    assert result["threads"] == 1 and result["locks"] == [] and result["host"]
    assert "The rest is about rank 0 alone" in result["verdict"]


@pytest.mark.timing
def test_polling_is_not_work(mpi):
    folder = record_job(mpi, program(mpi), "polls", options=["--clock", "cpu"])
    result = assert_rank_0_waited(folder, "test")
    polls = rows_at(result["mpi_calls"], SOURCE, "test")[0]
    assert polls["wait_ns"] / polls["count"] > 2000, "a run of polls is logged as one wait"


@pytest.mark.timing
def test_a_wait_in_a_task_leaves_the_basis(mpi):
    folder = new_folder() / "profile"
    done = run(*mpirun(mpi), *RECORD, folder, "--", program(mpi), "in_task")
    assert "0 got 1" in done.stdout and "1 got 0" in done.stdout
    assert ask("report", "--rank", 0, folder)["basis"] == "exact"


@pytest.mark.timing
@pytest.mark.parametrize("binding", ["mpi", "mpi_f08"])
def test_fortran(mpi, binding):
    binary = build("mpi-ranks.F90", f"mpif90.{mpi}", f"-DBINDING={binding}")
    assert_rank_0_waited(record_job(mpi, binary), "reduce", "mpi-ranks.F90")


@pytest.mark.timing
def test_a_plug_in_brings_mpi(mpi):
    plugin = program(mpi, "-shared", "-fPIC")
    assert_rank_0_waited(record_job(mpi, build("mpi-host.c"), plugin, "barrier"), "barrier")


@pytest.mark.timing
def test_mpirun_inside_record(mpi):
    folder = new_folder() / "profile"
    run(*RECORD, folder, "--", *mpirun(mpi), program(mpi), "barrier")
    assert len(assert_rank_0_waited(folder, "barrier")["processes"]) == 2


def test_run_prints_one_report_and_keeps_the_last_job(mpi):
    folder = new_folder() / "profile"
    command = [*mpirun(mpi), PARSPAN, "run", "--threads", 1, "--format", "json", "-o", folder]
    jobs = [json.loads(run(*command, "--", program(mpi), "serial_master").stdout) for _ in "ab"]
    assert all(job["complete"] and set(by_rank(job)) == {0, 1} for job in jobs)
    assert report(folder)["pid"] == jobs[1]["pid"]
    assert report(folder.with_suffix(".old"))["pid"] == jobs[0]["pid"]
    assert len(list(folder.parent.iterdir())) == 2


def test_a_rank_dies(mpi):
    result = report(record_job(mpi, program(mpi), "dies", status=None))
    assert not result["complete"] and 1 in result["job"]["died"]
    assert set(by_rank(result)) == {0, 1}


@pytest.mark.timing
def test_a_busy_helper_thread_is_not_the_programs():
    mpi = need("mpich")
    folder = record_job(mpi, program(mpi), "barrier", env={"MPIR_CVAR_ASYNC_PROGRESS": 1})
    result = assert_rank_0_waited(folder, "barrier")
    assert result["threads"] == 1 and not warns(result, "could not be followed")


@pytest.mark.timing
def test_calls_that_were_not_intercepted():
    mpi = need("mpich")
    result = report(record_job(mpi, program(mpi), "barrier", env={"PARSPAN_MPI": 0}))
    assert warns(result, "No MPI call of ranks 0-1") and result["mpi_wait_ns"] == 0


def test_a_program_without_mpi():
    need("mpich")
    command = [*RECORD, new_folder() / "profile", "--", build("mpi-host.c", "clang", "-fPIC")]
    assert run(*command).stdout == "absent\n"
    assert run(*command, env={"PARSPAN_MPI": 1}).stdout == "failed\n"
    assert "libmpi" not in run("ldd", next(PREFIX.rglob("libparspan-mpi.so"))).stdout


def test_each_wrapper_passes_on_every_argument(mpi):
    header = run(f"mpicc.{mpi}", "-E", PROGRAMS / SOURCE).stdout
    table = (PROGRAMS.parent.parent / "libprof/wrap/mpi/calls.def").read_text()
    calls = re.findall(r"^[A-Z]+\((\w+), (\w+), (\d+), (\d+)\)$", table, re.M)
    assert len(calls) == len(re.findall(r"^[A-Z]", table, re.M))
    for name, fortran, in_c, in_fortran in calls:
        parameters = re.search(rf"\bint MPI_{name}\s*\(([^)]*)\)", header)[1]
        count = 0 if parameters == "void" else parameters.count(",") + 1
        assert (fortran, int(in_c), int(in_fortran)) == (name.lower(), max(count, 1), count + 1)
        assert not re.search(r"double|float|const char", parameters)


def step(rank, size=3):
    return {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank,
            "SLURM_STEP_NUM_TASKS": size, "SLURM_NTASKS": size}


def srun(folder, *commands, options=()):
    def start(rank):
        return run(*RECORD, folder, *options, "--", *commands[rank], status=None,
                   env=step(rank, len(commands))).returncode

    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(start, range(len(commands))))


def tasks(count):
    return [build("mpi-tasks.c"), count]


def test_srun_with_a_rank_that_fails():
    folder = new_folder() / "profile"
    assert srun(folder, tasks(10), ["false"], tasks(10)) == [0, 1, 0]
    result = report(folder)
    assert not result["complete"] and result["job"]["missing"] == [1]
    assert set(by_rank(result)) == {0, 2} and warns(result, "lacks rank 1 of 3")


def test_each_rank_folds_and_finishes_its_own_part():
    folder = new_folder() / "profile"
    commands = tasks(400000), tasks(10), tasks(300000)
    assert srun(folder, *commands, options=["--max-size", "1M"]) == [0, 0, 0]
    results = [ask("report", "--rank", rank, folder) for rank in range(3)]
    assert [(r["tasks"], r["folded"], r["complete"]) for r in results] == [
        (400000, True, True), (10, False, True), (300000, True, True)]


def test_diff_looks_into_the_rank_that_changed():
    base, new = new_folder() / "base", new_folder() / "new"
    srun(base, tasks(10), tasks(200000))
    srun(new, tasks(100000), tasks(100000))
    done = run(PARSPAN, "diff", "--format", "json", "--fail-over", "tasks=5%", base, new, status=3)
    result = json.loads(done.stdout)
    assert [rank["rank"] for rank in result["ranks"]] == [0, 1]
    assert (result["base"]["tasks"], result["new"]["tasks"]) == (10, 100000)
    assert "rank 0's tasks went from 10 to 100,000" in done.stderr


def test_a_batch_script_is_no_job():
    folder = new_folder() / "profile"
    batch = {"SLURM_JOB_ID": 7, "SLURM_PROCID": 0, "SLURM_NTASKS": 4}
    run(*RECORD, folder, "--repeat", 2, "--", *tasks(10), env=batch)
    result = report(folder)
    assert result["complete"] and result["rank"] is None and result["job"] is None


@pytest.mark.parametrize("verb", [["record", "--repeat", 2], ["diff", "--threads", "1,2"]])
def test_a_rank_cannot_run_twice(verb):
    folder = new_folder()
    done = run(PARSPAN, *verb, "--", *tasks(10), env=step(0), status=2, cwd=folder)
    assert "one rank of a job cannot" in done.stderr and not list(folder.iterdir())
