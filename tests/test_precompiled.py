from feat import precompiled


def test_shipped_code_is_copied_into_the_cache_but_never_over_it(tmp_path, monkeypatch):
    monkeypatch.setattr(precompiled, "cache_folder", lambda: tmp_path / "cache")
    for name in ("shipped/hash/new/index", "shipped/hash/old/index", "cache/cpu/hash/old/index"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(name)
    precompiled.adopt_precompiled(tmp_path / "shipped")
    cached = sorted(path.read_text() for path in (tmp_path / "cache").rglob("index"))
    assert cached == ["cache/cpu/hash/old/index", "shipped/hash/new/index"]
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["cpu"]
