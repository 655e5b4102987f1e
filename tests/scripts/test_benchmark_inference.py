from benchmark_inference import HEADER, Case, coverage


def test_exact_intervals_are_reported_to_cover():
    row = coverage(Case("AR 0.9", 60, 10, 3), 100, 1, None)
    assert len(row) == len(HEADER) and row[-1] == "0 of 100"
    for cell in row[3:5]:
        share, error = map(float, cell.split(" ± "))
        assert 0 < error < 0.02 and abs(share - 0.95) < 3 * error
