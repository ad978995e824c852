import doctest
import inspect
import os
import re

import ptsb
from support import HELLO, SOURCE, Case, all_expected, python

COUNT = SOURCE / "examples/count.py"
PAGE = (SOURCE / "docs/python.md").read_text()


class Manual(Case):
    def test_the_samples_print_what_the_page_shows(self):
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(SOURCE)
        samples = re.findall(r"```pycon\n(.*?)```", PAGE, re.DOTALL)
        if python("-c", "import numpy").returncode != 0:
            samples = [sample for sample in samples if "numpy" not in sample]
        test = doctest.DocTestParser().get_doctest("\n".join(samples), {}, "python.md", None, 0)
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        failed, tried = doctest.DocTestRunner(verbose=False, optionflags=flags).run(test)
        self.assertEqual(failed, 0)
        self.assertGreater(tried, 10)

    def test_the_page_names_each_column_and_method(self):
        methods = [name for name in vars(ptsb.Recording) if not name.startswith("_")]
        for name in *methods, *ptsb.RunChunk.COLUMNS, *ptsb.CallChunk.COLUMNS:
            self.assertRegex(PAGE, f"`{name}[`(]")

    def test_all_that_is_public_has_a_docstring(self):
        for name in ptsb.__all__:
            value = getattr(ptsb, name)
            self.assertNotRegex(value.__doc__, rf"^{name}\(")
            for key, member in vars(value).items():
                if key[0] != "_" and (inspect.isfunction(member) or isinstance(member, property)):
                    self.assertTrue(member.__doc__, f"{name}.{key}")

    def test_the_enums_have_the_numbers_of_the_headers(self):
        for mirror, header, name in (
            (ptsb.Doubt, "items", "Doubt"),
            (ptsb.Ending, "items", "Ending"),
            (ptsb.FrameKind, "call_stacks", "Kind"),
            (ptsb.Exit, "call_stacks", "Exit"),
        ):
            text = (SOURCE / f"sideband/include/sideband/{header}.hpp").read_text()
            body = re.search(rf"enum class {name} .*?{{(.*?)}}", re.sub("//.*", "", text), re.S)[1]
            names = [
                "RETURN" if word == "ret" else word.upper() for word in re.findall(r"\w+", body)
            ]
            self.assertEqual([(one.value, one.name) for one in mirror], list(enumerate(names)))

    def test_count_prints_the_instructions_and_has_the_commands_statuses(self):
        whole = python(COUNT, HELLO)
        self.assertEqual((whole.returncode, whole.stdout), (0, f"{len(all_expected())}\n"))
        lacking = python(COUNT, self.hello_without_code())
        self.assertEqual((lacking.returncode, lacking.stdout), (3, "0\n"))
        self.assertIn("/example/hello", lacking.stderr)
        missing = python(COUNT, self.scratch / "none")
        self.assertEqual((missing.returncode, missing.stdout), (1, ""))
