from support.built_in_specs import each_spec, failures


@each_spec("activations")
def test_examples_pass_every_check(spec):
    assert failures(spec) == ""
