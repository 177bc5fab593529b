"""Exporting a model, and using the library from this process and from C."""

import importlib.util

import numpy as np

import specnn
from support.processes import finish, output_of, start


def imported(folder):
    spec = importlib.util.spec_from_file_location(folder.name, folder / "__init__.py")
    binding = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(binding)
    return binding


def exported(model, folder, *examples, **options):
    specnn.export_library(model, folder, examples, **options)
    return imported(folder)


def assert_as_frozen(library, model, *arrays, **options):
    """The same kernels give the same bits."""
    results = library.run(*arrays), specnn.freeze(model, *arrays, **options)(*arrays)
    for got, wanted in zip(*(r if isinstance(r, tuple) else (r,) for r in results), strict=True):
        np.testing.assert_array_equal(got, wanted.numpy(), strict=True)


def run_in_c(folder, source, program, *flags, under=()):
    linking = "-I", folder, "-L", folder, f"-l{folder.name}", f"-Wl,-rpath,{folder}"
    output_of(
        start("cc", "-Wall", "-Wextra", "-Werror", "-pedantic", *flags, source, *linking, "-o", program)
    )
    return finish(start(*under, program))
