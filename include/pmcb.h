/*
 * Regions, marks and pausing for programs that are profiled with pmcb, in C or C++.
 *
 * There is nothing to link. Without the shim, each call costs a load and a branch.
 */
#ifndef PMCB_H
#define PMCB_H

#define PMCB_INLINE \
    static __inline__ __attribute__((__always_inline__, __no_instrument_function__, __unused__))

/* What the shim's pmcb_request() is asked to do. It ignores requests that it does not know. */
enum pmcb_request_kind { PMCB_REGION_BEGIN = 1, PMCB_REGION_END, PMCB_MARK, PMCB_PAUSE, PMCB_RESUME };

PMCB_INLINE void pmcb_send(enum pmcb_request_kind kind, const char *text)
{
    /* A weak function declared in C would be fixed as missing when a non-PIE program is linked. */
    void (*request)(int, const char *);
#if defined(__x86_64__) && defined(__linux__)
    __asm__(
        ".weak pmcb_request\n\t{movq pmcb_request@GOTPCREL(%%rip), %0|mov %0, [rip + pmcb_request@GOTPCREL]}"
        : "=r"(request));
#elif defined(__aarch64__) && defined(__linux__)
    __asm__(".weak pmcb_request\n\tadrp %0, :got:pmcb_request\n\tldr %0, [%0, :got_lo12:pmcb_request]"
            : "=r"(request));
#else
    request = 0;
#endif
    if (__builtin_expect(!!request, 0))
        request(kind, text);
}

/* Begins a region of this thread, whose counters are exact. Regions nest; the name is copied. */
PMCB_INLINE void pmcb_region_begin(const char *name)
{
    pmcb_send(PMCB_REGION_BEGIN, name);
}

/* Ends this thread's innermost region. */
PMCB_INLINE void pmcb_region_end(void)
{
    pmcb_send(PMCB_REGION_END, "");
}

/* Puts a marker on the timeline, and in ftrace's trace_marker where that is allowed. */
PMCB_INLINE void pmcb_mark(const char *text)
{
    pmcb_send(PMCB_MARK, text);
}

/* Stops recording in all threads of this process, as `pmcb pause` does. */
PMCB_INLINE void pmcb_pause(void)
{
    pmcb_send(PMCB_PAUSE, "");
}

PMCB_INLINE void pmcb_resume(void)
{
    pmcb_send(PMCB_RESUME, "");
}

#ifdef __cplusplus
/* A region that lasts as long as this object. */
class pmcb_scope
{
  public:
    __attribute__((__always_inline__, __no_instrument_function__)) explicit pmcb_scope(const char *name)
    {
        pmcb_region_begin(name);
    }

    __attribute__((__always_inline__, __no_instrument_function__)) ~pmcb_scope()
    {
        pmcb_region_end();
    }

  private:
    pmcb_scope(const pmcb_scope &);
    pmcb_scope &operator=(const pmcb_scope &);
};
#endif

#undef PMCB_INLINE

#endif
