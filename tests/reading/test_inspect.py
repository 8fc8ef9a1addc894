from typer.testing import CliRunner

from streams.cli import build_app, read_options
from streams.reading import ReadOptions


def inspect(*arguments):
    result = CliRunner().invoke(build_app(), ["inspect", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return {line[:11].strip(): line[12:] for line in result.output.splitlines()}


def test_inspect_shows_how_a_file_is_read(write):
    rows = "".join(
        f"n{at % 7};{'bot' if at < 10 else 'hub'};{(1704067200 + 600 * at) * 1000}\n" for at in range(1440)
    )
    path = write("Sender;Recipient;TS\n" + rows)
    facts = inspect(path, "--exclude", "bot,other", "--timezone", "Europe/Paris")
    assert facts["Format"] == "text separated by semicolons"
    assert facts["Columns"] == "source = Sender, target = Recipient, time = TS"
    assert facts["Rows"] == "1,440 read, 1,430 used, 10 set aside"
    assert facts["Set aside"] == "10: excluded"
    assert facts["Nodes"] == "8"
    assert facts["Time span"] == "2024-01-01 02:40:00+01:00 to 2024-01-11 00:50:00+01:00"
    assert facts["Suggested"] == "--every 1d"
    assert "milliseconds" in facts["Note"] and "near-empty" in facts["Steps"]
    assert inspect(path, "--every", "1d")["Steps"] == "10, with --every 1d; the median has 144 rows"


def test_inspect_counts_untimed_files_and_spells_out_control_characters(write, tmp_path):
    write("a\x1b[2J b\n", "1\x1b.txt"), write("a b\n", "2.txt")
    facts = inspect(tmp_path)
    assert facts["Steps"].startswith("2,") and facts["File"].endswith("and 1 more")
    assert "\x1b" not in "".join(facts.values())


def test_every_option_has_a_flag():
    assert set(read_options._FLAGS) == set(ReadOptions.model_fields) - {"by"}
