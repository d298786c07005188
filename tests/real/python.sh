#!/usr/bin/env bash
# Python's own regression tests: whole modules in a soak, and otherwise short ones that do not depend on timing.
unset "${!PYTHON@}"
if ((SIZE > 1)); then
    tests=(test_signal test_subprocess test_threading test_os test_select)
else
    tests=(
        test_signal.{WakeupFDTests,RaiseSignalTest,PendingSignalsTests.test_pthread_kill}
        test_subprocess.POSIXProcessTestCase.test_{kill,send_signal,preexec}
        test_threading.ThreadTests.test_{various_ops{,_small_stack},foreign_thread,main_thread_after_fork_from_nonmain_thread}
        test_os.{FileTests,PidTests,FDInheritanceTests,TestScandir}
        test_select.SelectTestCase.test_{errno,error_conditions,select_mutated,returned_list_identity}
    )
fi
/usr/bin/python3 -B - -b "${tests[@]/#/test.}" >log 2>&1 <<'END'
import unittest
from test.test_signal import ItimerTest
from test.test_subprocess import POSIXProcessTestCase as Processes

del ItimerTest.test_itimer_real  # any signal ends its pause(), so a soak fails it even without pmcb
# These list a child's descriptors, and find the shim's: see docs/limits.md.
del Processes.test_close_fds_when_max_fd_is_lowered, Processes.test_pass_fds_redirected
unittest.main(None)
END
status=$?
grep -E '^(FAIL|ERROR|OK|Ran )' log | sed 's/ in [0-9.]*s$//'
cat log >&2
exit $status
