/* The averages by which the shim calibrates itself. */
#include "preload/measure/averages.h"
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

static void an_interrupted_reading_is_left_out(void **state)
{
    (void)state;
    assert_int_equal(mean_without_outliers((uint64_t[]){20, 900, 22, 18, 20, 140}, 6), 20);
}

static void a_coarse_clock_is_averaged(void **state)
{
    (void)state;
    assert_int_equal(mean_without_outliers((uint64_t[]){0, 40, 0, 0}, 4), 10);
}

static void no_readings_average_zero(void **state)
{
    (void)state;
    assert_int_equal(mean_without_outliers(NULL, 0), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_interrupted_reading_is_left_out),
        cmocka_unit_test(a_coarse_clock_is_averaged),
        cmocka_unit_test(no_readings_average_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
