import pytest


@pytest.fixture
def write(tmp_path):
    def write_table(frame, **options):
        frame.to_csv(tmp_path / "new.csv", index=False, **options)
        return tmp_path / "new.csv"

    return write_table
