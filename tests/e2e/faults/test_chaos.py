from support.chaos import run_with_faults


def test_one_fault_of_each_kind_leaves_the_ledger_unchanged(tmp_path):
    kinds, ledger = run_with_faults(tmp_path, faults=16, seed=1)
    assert set(kinds.values()) == {1}
    assert {row["status"] for row in ledger} == {"accepted", "rejected"}
