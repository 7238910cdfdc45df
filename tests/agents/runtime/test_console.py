import shlex
import subprocess
import sys

from ohhell_agents.runtime.console import command_line, ohhell_command


def test_a_command_for_windows_suits_both_of_its_shells(monkeypatch):
    words = [r"C:\Program Files\python.exe", "-m", r"runs\a", "my run\\", "a,b", "x@2", 'say "a"']
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        line, folder = command_line(words), command_line([r"C:\my runs"])
    assert line == r'C:\"Program Files\python.exe" -m runs\a "my run\\" "a,b" "x@2" "say ""a"""'
    assert folder == r'"C:\my runs"'


def test_the_command_that_we_print_runs_in_the_shell():
    done = subprocess.run(ohhell_command("it's $(no)"), shell=True, capture_output=True, text=True)
    assert "it's $(no)" in done.stderr
    assert sys.platform == "win32" or shlex.split(command_line(["a b", 1])) == ["a b", "1"]
