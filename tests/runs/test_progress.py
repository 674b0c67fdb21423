import sys

from feat.runs.progress import live_progress


def history(count, seconds_each):
    return [
        {"generation": g, "seconds": g * seconds_each, "loss": 1 / g, "nodes": 7} for g in range(1, count + 1)
    ]


def test_a_log_gets_a_few_plain_lines_with_the_first_and_last_generation(capsys):
    with live_progress(None, None) as show:
        assert not any(show(row) for row in history(5000, 0.1))
    out, err = capsys.readouterr()
    lines = err.splitlines()
    assert out == "" and "\x1b" not in err
    assert 5 < len(lines) < 40
    assert "generation 1 " in lines[0] and "generation 5000 " in lines[-1]


def test_a_terminal_gets_one_live_line_and_standard_output_is_left_alone(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    with live_progress(10, 4) as show:
        for row in history(4, 0.1):
            show(row)
        print("result")
    out, err = capsys.readouterr()
    assert out == "result\n"
    assert "\x1b" in err and "generation 4  loss 0.25  nodes 7" in err
