from pathlib import Path

from support.processes import output_of, start_python

SESSION = Path(__file__).with_name("interrupting.py")


def test_compiling_works_after_ctrl_c_in_a_first_compile(tmp_path):
    assert output_of(start_python(SESSION, "while_compiling", SPECNN_CACHE_DIR=tmp_path)) == "[0.0, 6.0]\n"


def test_ctrl_c_anywhere_in_a_training_step_arrives_and_leaves_nothing_held():
    assert int(output_of(start_python(SESSION, "at_every_point_of_training"))) > 100
