"""What holds for the options of every command."""

import json

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from querypick.cli.main import app
from querypick.cli.parsing import UserError


def leaves(command, path=()):
    for name, child in getattr(command, "commands", {}).items():
        yield from leaves(child, (*path, name))
    if not hasattr(command, "commands"):
        yield " ".join(path), command


COMMANDS = dict(leaves(get_command(app)))
NEEDED = {"select": "f.csv", "simulate": "f.csv --label y", "label-studio sync": "--project 1"}


def parse(name, line):
    return COMMANDS[name].make_context(name, [*NEEDED.get(name, "").split(), *line.split()]).params


@pytest.mark.parametrize("name", COMMANDS)
def test_help_is_shown(name):
    assert CliRunner().invoke(app, f"{name} --help", catch_exceptions=False).exit_code == 0


@pytest.mark.parametrize("name", COMMANDS)
def test_a_single_option_cannot_be_repeated(name):
    options = [o for o in COMMANDS[name].params if o.opts[0].startswith("--") and not o.multiple]
    assert options
    for option in options:
        flag = option.opts[0]
        line = [flag, flag] if option.is_flag else [flag, "1", f"{flag}=2"]
        with pytest.raises(UserError, match=f"{flag} is given 2 times"):
            COMMANDS[name].make_context(name, line)


def test_repeatable_options_and_values_that_look_like_options_pass():
    given = parse("select", "--ignore a --ignore --label --label y")
    assert (list(given["ignore"]), list(given["label"])) == (["a", "--label"], ["y"])


def test_the_label_variable_is_one_name_though_it_has_spaces(monkeypatch):
    monkeypatch.setenv("QUERYPICK_LABEL", "main topic")
    assert list(parse("select", "")["label"]) == ["main topic"]


@pytest.mark.parametrize(
    ("name", "option", "displaced"),
    [
        *[
            (name, option, displaced)
            for name in ("select", "strategies", "label-studio sync", "serve")
            for option, displaced in [("--token-file t", "token"), ("--token t", "token_file")]
        ],
        ("select", "--server s:1", "embedding_model"),
        ("select", "--server s:1", "scheduler"),
        ("select", "--embedding-model m", "server"),
        ("select", "--embedding-model m", "embeddings"),
        ("select", "--scheduler s:1", "allow_plaintext_token"),
        ("select", "--label y", "new_label"),
        ("select", "--new-label y", "label"),
        ("select", "--no-header", "header_row"),
        ("simulate", "--header-row 2", "no_header"),
        ("simulate", "--embeddings e", "embedding_model"),
        ("simulate", "--embedding-model m", "embeddings"),
        ("health", "--port 2", "server"),
        ("health", "--port 2", "health_port"),
        ("label-studio sync", "--server s:1", "embedding_model"),
        ("label-studio sync", "--api-key k", "api_key_file"),
        ("label-studio sync", "--field f", "embedding_field"),
        ("label-studio sync", "--embedding-field f", "field"),
        ("label-studio sync", "--dry-run", "watch"),
    ],
)
def test_an_option_wins_over_the_variable_of_one_that_it_excludes(monkeypatch, name, option, displaced):
    monkeypatch.setenv(f"QUERYPICK_{displaced.upper()}", "1")
    assert not parse(name, option)[displaced]
    assert parse(name, "")[displaced]


def test_a_servers_environment_does_not_stop_a_client(start_server, tmp_path):
    (tokens := tmp_path / "tokens").write_text("secret\n")
    (pool := tmp_path / "pool.csv").write_text("a,b\n1.5,2\n3.5,5\n4.5,1\n")
    environment = {
        "QUERYPICK_SERVER": start_server(token="secret").address,
        "QUERYPICK_TOKEN": "another",
        "QUERYPICK_TOKEN_FILE": str(tokens),
        "QUERYPICK_EMBEDDING_MODEL": str(tmp_path / "model"),
        "QUERYPICK_PORT": "not a number",
    }
    for arguments in (["select", str(pool), "--new-label", "y"], ["health"]):
        assert CliRunner().invoke(app, arguments, env=environment).exception is None


def test_two_options_that_exclude_each_other_are_an_error(address):
    for line in (
        f"strategies --server {address} --token t --token-file t",
        "select f.csv --label y --no-header --header-row 2",
    ):
        assert "not both" in str(CliRunner().invoke(app, line).exception)


def test_a_file_without_a_header_and_with_day_first_dates(tmp_path, capsys):
    (pool := tmp_path / "pool.csv").write_text("".join(f"{day}.5,0{day}/02/2024\n" for day in range(1, 7)))
    options = "--new-label y --no-header --column-type column_2=date_dmy --format json"
    app(["select", str(pool), *options.split()], standalone_mode=False)
    assert len(json.loads(capsys.readouterr().out)["picks"]) == 6
