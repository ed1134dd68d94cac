import re
from pathlib import Path

MANUAL = Path(__file__).resolve().parents[2] / "docs" / "dose.md"


def test_the_example_prints_what_the_manual_shows(capsys):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", MANUAL.read_text("utf-8"), re.DOTALL))
    exec(blocks["python"], {})
    assert capsys.readouterr().out == blocks["text"]
