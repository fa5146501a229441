import pytest

from streamtok import resources


@pytest.mark.parametrize(
    ("membership", "files", "slurm", "workers"),
    [
        ("0::/job/step", {"job/step/cpu.max": "max 100000", "job/memory.max": "max"}, "", 64),
        ("0::/job/step", {"job/cpu.max": "250000 100000"}, "", 3),
        ("0::/", {"memory.max": "2100000000"}, "", 4),
        ("0::/", {"memory.max": "1000"}, "", 1),
        ("0::/", {"cpu.max": "800000 100000"}, "5", 5),
        ("2:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "-1"}, "", 64),
        ("2:cpu,cpuacct:/a", {"cpu,cpuacct/a/cpu.cfs_quota_us": "200000"}, "", 2),
        ("3:memory:/a", {"memory/memory.limit_in_bytes": "3000000000"}, "", 6),
    ],
)
def test_the_default_keeps_within_every_limit(
    membership, files, slurm, workers, tmp_path, monkeypatch
):
    files = files | {"cgroup": membership, "cpu,cpuacct/a/cpu.cfs_period_us": "100000"}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr("os.sched_getaffinity", lambda process: range(64), raising=False)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", slurm)
    assert (resources.count_workers(None), resources.count_workers(99)) == (workers, 99)
