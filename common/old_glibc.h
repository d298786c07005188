/* What the oldest supported glibc and kernel headers lack. The build puts this before every source file. */
#ifndef PMCB_OLD_GLIBC_H
#define PMCB_OLD_GLIBC_H

#ifndef __ASSEMBLER__
#include <features.h>
#include <sys/syscall.h>

#if !__GLIBC_PREREQ(2, 30)
#include <unistd.h>
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif

#if !__GLIBC_PREREQ(2, 32)
#include <locale.h>
#include <string.h>
/* The C locale is a static object, and its messages need no translation, so nothing is allocated. */
#define strerrordesc_np(number) strerror_l(number, newlocale(LC_ALL_MASK, "C", (locale_t)0))
#endif

/* System calls since Linux 5.1 have one number on all architectures. */
#ifndef __NR_pidfd_open
#undef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif

#endif
#endif
