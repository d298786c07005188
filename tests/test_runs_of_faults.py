"""Under the collector the fault ring stops in a long run of faults. The counts stay exact."""

import shutil

import pytest
from support import TESTS, compile_program, record

# Long runs bring the ring's limit down to 64, and short ones take it up again. Between long ones come runs
# that end before, at and after that limit, with every remainder of the coarse records.
RUNS = [10_007, 1, 2047, 3, *(run for short in range(40, 104) for run in (900, short)), *[300] * 40]

SOURCE = """
    #include "%s"
    static volatile char *pages;
    FUNCTION void touch(long count) { fault(&pages, count); }
    FUNCTION void between(void) { fault(&pages, 1); }
    int main(int argc, char **argv)
    {
        pages = fresh_pages(100000);
        for (int i = 1; i < argc; i++)
            touch(atol(argv[i])), between();
    }
""" % (
    TESTS / "known/known.h"
)


@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("setting", ["exact", "hooks"])
def test_each_function_keeps_its_own_faults(work, setting, user):
    program = shutil.copy(compile_program(SOURCE, hooks=None), work)
    profile = record(work, [program, *RUNS], user=user, **{setting: "touch,between"}).profile
    # The first use of a page of the shim's own, while the ring stands still, passes for the program's.
    assert 0 <= profile.total_cost("touch", "page-faults") - sum(RUNS) <= 10
    assert profile.total_cost("between", "page-faults") == len(RUNS)
