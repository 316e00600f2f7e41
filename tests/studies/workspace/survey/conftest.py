import pytest


@pytest.fixture
def csv(tmp_path):
    def write(key, rows, header="distance,height"):
        (tmp_path / f"{key}.csv").write_text("\n".join([header, *rows.split()]))
        return f"workspace.{key}={tmp_path / key}.csv"

    return write
