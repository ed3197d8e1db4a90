from alphalode.cli.output import print_table


def test_columns_align_after_double_width_text_and_markup_stays_text(capsys):
    print_table([{"name": "动量因子", "t": 1.5}, {"name": "[red]a", "t": -12.0}], {"name": "", "t": ".1f"})
    assert capsys.readouterr().out.splitlines() == ["name          t", "动量因子    1.5", "[red]a    -12.0"]
