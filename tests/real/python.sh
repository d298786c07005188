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
# Any signal ends the pause() in test_itimer_real, so it would fail in a soak even without pmcb.
runner='import unittest, test.test_signal as t; del t.ItimerTest.test_itimer_real; unittest.main(None)'
/usr/bin/python3 -B -c "$runner" -b "${tests[@]/#/test.}" >log 2>&1
status=$?
grep -E '^(FAIL|ERROR|OK|Ran )' log | sed 's/ in [0-9.]*s$//'
cat log >&2
exit $status
