#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "symbols/symbols.h"

static void check_all(char *(*convert)(const char *), const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *converted = convert(cases[i][0]);
        assert_string_equal(converted, cases[i][1]);
        free(converted);
    }
}

static void demangles_cxx_and_rust_and_nothing_else(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"f", "f"}, /* also the mangled name of a type, float */
        {"_Zebra", "_Zebra"},
        {"_Run", "_Run"},
        {"sweep._omp_fn.0", "sweep._omp_fn.0"},
        {"helper.lto_priv.1", "helper"},
        {"_ZL4stepi.llvm.1234", "step(int)"},
        {"_ZNK2ns4TreeIiE4findERKi", "ns::Tree<int>::find(int const&) const"},
        {"_Z3maxIlET_S0_S0_", "max<long>(long, long)"},
        {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
        {"_RNvNtCs1234_7mycrate5inner3run", "mycrate::inner::run"},
    };
    check_all(symbols_demangle, cases, sizeof cases / sizeof *cases);
}

static void shortens_names_for_tables(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"main", "main"},
        {"[vdso]+0x840", "[vdso]+0x840"},
        {"cooperator(int)", "cooperator"},
        {"std::map<int, std::less<int> >::at(int const&) const &", "std::map<>::at"},
        {"(anonymous namespace)::run(void (*)(int))", "(anonymous namespace)::run"},
        {"name[abi:cxx11]()", "name"},
        {"A::operator()(int) const", "A::operator()"},
        {"A::operator[](long)", "A::operator[]"},
        {"A::operator->()", "A::operator->"},
        {"A::operator==(A const&)", "A::operator=="},
        {"A::operator bool() const", "A::operator bool"},
        {"operator new[](unsigned long)", "operator new[]"},
        {"operator< <int>(B<int>, B<int>)", "operator< <>"},
        {"operator<< <char>(S<char>&, char)", "operator<< <>"},
        {"call<&A::operator< >(int)", "call<>"},
        {"pick<((1)>(2))>(int)", "pick<>"},
        {"pick<(1)<(2)>::value(int)", "pick<>::value"},
        {"run(int)::{lambda(long)#1}::operator()(long) const", "run::{lambda#1}::operator()"},
        {"push(int)@plt", "push@plt"},
        {"<alloc::vec::Vec<T> as core::ops::Drop>::drop", "<alloc::vec::Vec<> as core::ops::Drop>::drop"},
        {"core::ptr::drop_in_place::<fn(u8) -> u8>", "core::ptr::drop_in_place::<>"},
        {"core::str::<impl str>::trim", "core::str::<impl str>::trim"},
        {"std.conv.to!(int).to(char[])", "std.conv.to!().to"},
        {"cut<short", "cut<>"},
    };
    check_all(symbols_shorten, cases, sizeof cases / sizeof *cases);
}

/* Each parameter is a pair of the one before, so the whole name would take 2^34 bytes and more. */
static void cuts_a_name_that_grows_exponentially(void **state)
{
    (void)state;
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    char mangled[1024] = "_Z1f1PIiiE";
    for (size_t i = 0, size = strlen(mangled); i < 34; i++)
        size += (size_t)snprintf(mangled + size, sizeof mangled - size, "S_IS%c_S%c_E", digits[i], digits[i]);
    char *name = symbols_demangle(mangled);
    assert_int_equal(strlen(name), MAX_SYMBOL_BYTES);
    assert_memory_equal(name, "f(P<int, int>, P<P<int, int>, ", 30);
    char *shortened = symbols_shorten(name);
    assert_string_equal(shortened, "f");
    free(shortened);
    free(name);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(demangles_cxx_and_rust_and_nothing_else),
        cmocka_unit_test(shortens_names_for_tables),
        cmocka_unit_test(cuts_a_name_that_grows_exponentially),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
