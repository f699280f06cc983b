"""Whatever goes wrong, the program runs as it would, and its profile is right or says why not."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess

import pytest

from harness import (
    MS, PARSPAN, PREFIX, assert_figures, build, line_of, new_folder, profile, record, report,
    rows_at, run, warns,
)
from onetbb import SYSTEM, both_versions

SOURCE = "faults.c"
TBB_SOURCE = "tbb-faults.cpp"


@pytest.fixture
def program():
    return build(SOURCE)


@pytest.fixture
def folder():
    return new_folder() / "profile"


def launch(folder, *command, options=(), **how):
    return run(PARSPAN, "record", "-o", folder, "--threads", 2, *options, "--", *command, **how)


def start(folder, program, env=None, case="awaits_input"):
    argv = [PARSPAN, "record", "-o", folder, "--", program, case]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    return subprocess.Popen(argv, env=os.environ | (env or {}), text=True, **pipes)


def disk(**settings):
    mock = build("faults_disk.c", "gcc", "-fno-openmp", "-shared", "-fPIC")
    return {"LD_PRELOAD": str(mock)} | {name: str(value) for name, value in settings.items()}


def limit(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, resource.getrlimit(kind)[1]))


def assert_stopped(done, folder, reason):
    assert done.stdout == "finished\n"
    assert done.stderr.count("parspan:") == 1 and reason in done.stderr
    result = report(folder)
    assert not result["complete"] and warns(result, reason) and result["tasks"] > 0


def assert_is_chain(result):
    """Ten of its tasks take 20 ms, and all of them lie on the longest path."""
    assert result["complete"] and result["tasks"] == 1000000
    assert result["span_ns"] > 199 * MS and result["parallelism"] < 2


@pytest.mark.timing
@pytest.mark.parametrize("case, status, reason", [
    ("crashes", 128 + signal.SIGSEGV, "killed by signal 11"),
    ("leaves_at_once", 5, "exited inside a parallel region"),
])
def test_sudden_end_inside_a_task(program, case, status, reason):
    result = profile(program, case, status=status)
    assert not result["complete"] and warns(result, reason)
    assert_figures(result, 120, 30)


@pytest.mark.timing
@both_versions
def test_kill_inside_a_onetbb_task(setup):
    result, _ = setup.record(setup.build(TBB_SOURCE), "killed_in_task", status=128 + signal.SIGKILL)
    assert not result["complete"] and warns(result, "killed by signal 9")
    assert_figures(result, 80, 20)


@pytest.mark.parametrize("threads", [1, 2])
def test_program_that_uses_up_its_descriptors(program, threads):
    result = profile(program, "uses_up_descriptors", threads=threads)
    assert result["complete"] and result["tasks"] == 300004


def test_descriptors_that_are_used_up_before_the_first_task():
    assert SYSTEM.profile(TBB_SOURCE, "starts_without_descriptors")["tasks"] == 4


@pytest.mark.slow
@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_hundreds_of_threads_with_few_descriptors(program, folder, sampler):
    how = {"options": ["--sampler", sampler], "env": {"OMP_WAIT_POLICY": "passive"}}
    done = launch(folder, program, "crowd_with_few_descriptors", **how)
    assert (done.stdout, done.stderr) == ("0 refused\n", "")
    result = report(folder)
    assert result["complete"] and (result["largest_team"], result["tasks"]) == (300, 300000)


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_thousands_of_short_threads(program, folder, sampler):
    done = launch(folder, program, "short_threads", options=["--sampler", sampler])
    assert int(done.stdout) < 1000, "threads that have ended leave mappings behind"
    result = report(folder)
    assert result["complete"] and result["tasks"] == 3004


@both_versions
def test_thousands_of_short_threads_that_use_onetbb(setup):
    assert setup.profile(TBB_SOURCE, "short_threads")["tasks"] == 2000


@pytest.mark.timing
def test_chain_of_a_million_tasks(program):
    assert_is_chain(profile(program, "deep_chain"))


@pytest.mark.timing
@both_versions
def test_chain_of_a_million_onetbb_tasks(setup):
    assert_is_chain(setup.profile(TBB_SOURCE, "deep_chain"))


@pytest.mark.parametrize("room", [100000, 1 << 20], ids=["within a block", "between blocks"])
def test_full_disk(program, folder, room):
    done = launch(folder, program, "many_tasks", env=disk(DISK_BYTES=room))
    assert_stopped(done, folder, "No space left")


@pytest.fixture
def btrfs():
    image, mounted = new_folder() / "image", new_folder()
    if not shutil.which("mkfs.btrfs"):
        pytest.skip("btrfs-progs is not installed")
    run("truncate", "-s", "120M", image)
    run("mkfs.btrfs", image)
    if run("mount", "-o", "loop", image, mounted, status=None).returncode:
        pytest.skip("a Btrfs image cannot be mounted here")
    yield mounted
    run("umount", "--lazy", mounted)


def test_full_copy_on_write_disk(program, btrfs):
    """The part's pages are saved before the disk fills, and written again after."""
    with start(btrfs / "profile", program) as child:
        assert child.stdout.readline() == "ready\n"
        for size in ["64k", "4k"]:
            run("sync", "-f", btrfs)
            run("dd", "if=/dev/zero", f"of={btrfs / size}", f"bs={size}", status=1)
        run("sync", "-f", btrfs)
        output, errors = child.communicate("\n", timeout=60)
    assert (child.returncode, output) == (0, "finished\n") and "No space left" in errors


def test_full_disk_under_onetbb(folder):
    done = launch(folder, SYSTEM.build(TBB_SOURCE), "deep_chain", env=disk(DISK_BYTES=100000))
    assert_stopped(done, folder, "No space left")


@pytest.mark.parametrize("room", [0, 4096, 8192])
def test_disk_that_is_full_from_the_start(program, folder, room):
    launch(folder, program, "four_tasks")
    done = launch(folder, program, "many_tasks", env=disk(DISK_BYTES=room))
    assert done.stdout == "finished\n" and "No space left" in done.stderr
    assert "never used" not in done.stderr
    assert report(folder)["command"][1] == "four_tasks"


def test_disk_that_fills_as_the_program_ends(program):
    """Only the launcher's own additions to the part are refused."""
    settings = disk(DISK_BYTES=5 * 4096 - 100)
    command = ["env", "-u", "DISK_BYTES", program, "four_tasks"]
    result = profile(*command, options=["--no-sample"], env=settings)
    assert result["complete"] and rows_at(result["sites"], SOURCE, "task")


def test_message_stays_out_of_the_programs_file(program, folder):
    how = {"env": disk(DISK_BYTES=100000), "cwd": folder.parent}
    launch(folder, program, "reuses_standard_error", **how)
    assert (folder.parent / "own").read_text() == ""
    assert warns(report(folder), "No space left")


@pytest.mark.parametrize("sink", ["closed pipe", "file at its limit"])
def test_message_raises_no_signal(program, folder, sink):
    def redirect():
        log = os.open(folder.with_name("log"), os.O_WRONLY | os.O_CREAT)
        os.dup2(os.pipe()[1] if sink == "closed pipe" else log, 2)

    assert launch(folder, program, "limits_file_size", preexec_fn=redirect).stdout == "finished\n"
    assert warns(report(folder), "too large")


def test_process_that_gets_no_part_is_missed(program):
    script = '"$0" four_tasks; DISK_BYTES=0 "$0" four_tasks'
    result = profile("sh", "-c", script, program, env=disk())
    assert not result["complete"] and warns(result, "ENOSPC")


def test_file_size_limit_that_binds_parspan_too(program, folder):
    done = launch(folder, program, "many_tasks", preexec_fn=limit(resource.RLIMIT_FSIZE, 100000))
    assert_stopped(done, folder, "too large")


def test_file_size_limit_that_leaves_room_only_for_a_header(program, folder):
    done = launch(folder, program, "many_tasks", preexec_fn=limit(resource.RLIMIT_FSIZE, 4096))
    assert done.stdout == "finished\n" and "too large" in done.stderr.splitlines()[-1]


@pytest.mark.timing
def test_file_size_limit_that_the_program_lifts(program, folder):
    command = ["sh", "-c", 'ulimit -S -f unlimited; exec "$0" leaves_at_once', program]
    launch(folder, *command, status=5, preexec_fn=limit(resource.RLIMIT_FSIZE, 8192))
    assert_figures(report(folder), 120, 30)


@pytest.mark.parametrize("count", [5, 6, 8])
def test_parspan_itself_with_few_descriptors(program, folder, count):
    few = limit(resource.RLIMIT_NOFILE, count)
    done = launch(folder, program, "four_tasks", status=int(count < 8), preexec_fn=few)
    assert "ulimit -n" in done.stderr if count < 8 else report(folder)["complete"]


@pytest.mark.parametrize("room", [300000, 740000], ids=["before folding", "as folding begins"])
def test_full_disk_under_a_small_max_size(program, folder, room):
    how = {"options": ["--max-size", "1M"], "env": disk(DISK_BYTES=room)}
    assert launch(folder, program, "many_tasks", **how).stdout == "finished\n"
    result = report(folder)
    assert result["tasks"] == 300000 if result["complete"] else warns(result, "No space left")


def test_profile_that_is_removed_during_the_run(program, folder):
    with start(folder, program) as child:
        assert child.stdout.readline() == "ready\n"
        shutil.rmtree(folder)
        output, errors = child.communicate(timeout=60)
    assert (child.returncode, output) == (0, "finished\n") and "was removed" in errors


def test_recordings_that_start_together_at_one_path(program, folder):
    """Slow renames hold each in the midst of moving the earlier profile aside."""
    launch(folder, program, "four_tasks")
    with contextlib.ExitStack() as stack:
        slow = disk(RENAME_MS=100)
        children = [stack.enter_context(start(folder, program, slow)) for _ in range(3)]
        assert sorted(child.stdout.readline() for child in children) == ["", "", "ready\n"]
        errors = [child.communicate(timeout=60)[1] for child in children]
    assert sum("another recording" in text for text in errors) == 2
    assert report(folder)["tasks"] == 300004 and report(f"{folder}.old")["tasks"] == 4


def sanitized(compiler, sanitizer, source=SOURCE, *flags):
    binary = build(source, compiler, f"-fsanitize={sanitizer}", *flags)
    if run(binary, status=None).returncode != 64:
        pytest.skip(f"{compiler}'s {sanitizer} sanitizer does not start on this kernel")
    return binary


@pytest.mark.timing
@pytest.mark.parametrize("sampler", ["auto", "timer"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
@pytest.mark.parametrize("compiler", ["clang", "gcc"])
def test_program_built_with_a_sanitizer(folder, compiler, sanitizer, sampler):
    # ThreadSanitizer cannot see how the runtime orders its own accesses.
    how = {"options": ["--sampler", sampler]}
    how["env"] = {"TSAN_OPTIONS": "ignore_noninstrumented_modules=1"}
    assert launch(folder, sanitized(compiler, sanitizer), "four_tasks", **how).stderr == ""
    result = report(folder)
    (row,) = rows_at(result["sites"], SOURCE, "task")
    assert result["complete"] and 115 * MS < row["work_ns"] < 150 * MS


@pytest.mark.slow
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_onetbb_program_built_with_a_sanitizer(folder, sanitizer):
    binary = sanitized("clang++", sanitizer, TBB_SOURCE, "-fno-openmp", "-ltbb")
    # Without parspan too, ThreadSanitizer cannot see how oneTBB hands a task over.
    assert launch(folder, binary, "four_tasks", env={"TSAN_OPTIONS": "report_bugs=0"}).stderr == ""
    result = report(folder)
    assert result["complete"] and result["tasks"] == 4


def test_sanitizer_still_finds_the_programs_error(folder):
    done = launch(folder, sanitized("clang", "address"), "overruns", status=1)
    assert "heap-buffer-overflow" in done.stderr and report(folder)["tasks"] == 4


@pytest.mark.parametrize("sampler", ["auto", "timer"])
def test_profile_holds_no_environment(program, sampler):
    how = {"options": ["--sampler", sampler], "env": {"PRIVATE_NAME": "private-value"}}
    folder = record(program, "four_tasks", **how)
    stored = b"".join(path.read_bytes() for path in folder.iterdir())
    assert b"four_tasks" in stored
    assert b"PRIVATE_NAME" not in stored and b"private-value" not in stored


@pytest.mark.timing
def test_nothing_in_a_profile_is_run(program, folder):
    """Without the launcher no names are stored, so each verb has to open the modules."""
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    settings = {"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder}
    run(program, "four_tasks", "$(touch ran)", "; touch ran", env=settings)
    for verb in [["report"], ["advise"], ["predict"], ["diff", folder],
                 ["whatif", "--speedup", f"{SOURCE}:{line_of(SOURCE, 'task')}=2"]]:
        loaded = run(PARSPAN, *verb, folder, env={"LD_DEBUG": "files"}, cwd=folder.parent).stderr
        assert loaded.count("initialize program:") == 1
        assert str(program) not in loaded and "libomp" not in loaded
    assert os.listdir(folder.parent) == [folder.name]


def test_any_wiped_block_is_noticed_or_harmless(program):
    folder = record(program, "four_tasks", options=["--no-sample"])
    (part,) = folder.glob("*.part")
    whole, data = report(folder), part.read_bytes()
    for start in range(2 * 4096, len(data), 4096):
        part.write_bytes(data[:start] + bytes(4096) + data[start + 4096:])
        result = report(folder)
        assert result == whole or warns(result, "cut off or damaged")


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.symlink_to("/dev/zero")],
                         ids=["FIFO", "folder", "device"])
def test_module_path_that_is_no_file_is_not_read(program, folder, make):
    binary = folder.with_name("program")
    shutil.copy(program, binary)
    tool = next(PREFIX.rglob("libparspan-ompt.so"))
    run(binary, "four_tasks", env={"OMP_TOOL_LIBRARIES": tool, "PARSPAN_OUTPUT": folder})
    binary.unlink()
    make(binary)
    assert warns(report(folder), "changed or gone")


def test_profile_whose_files_are_fifos(program, folder):
    launch(folder, program, "four_tasks")
    (folder / "parspan-run").unlink()
    for name in ["parspan-run", "1-0.part"]:
        os.mkfifo(folder / name)
    assert warns(report(folder), "1-0.part is not a file")
    launch(folder, program, "four_tasks", timeout=20)
    assert report(folder)["complete"]
