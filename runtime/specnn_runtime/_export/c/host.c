/* What the processor and the host offer: instructions, and cores that this process may use. */

#include "internal.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>

static bool has(const struct feature *feature) {
    unsigned r[4];
    return __get_cpuid_count(feature->leaf, feature->subleaf, r, r + 1, r + 2, r + 3) &&
           r[feature->reg] >> feature->bit & 1;
}

/* Wide registers are usable only if the operating system saves them. */
static bool is_enabled(const char *name) {
    static const struct feature can_ask = {"osxsave", 1, 0, 2, 27};
    unsigned needed = !strcmp(name, "avx") ? 0x06 : !strcmp(name, "avx512f") ? 0xe6 : 0, saved = 0, high;
    if (needed && has(&can_ask)) __asm__ volatile("xgetbv" : "=a"(saved), "=d"(high) : "c"(0));
    return (saved & needed) == needed;
}

const char *missing_feature(void) {
    for (const struct feature *feature = exported_library.features; feature->name; feature++)
        if (!has(feature) || !is_enabled(feature->name)) return feature->name;
    return NULL;
}
#else
const char *missing_feature(void) { return NULL; }
#endif

/* The number that a file holds after `skipped` others, or 0. */
static long number_in(const char *path, int skipped) {
    char text[64] = "", *rest = text;
    FILE *file = fopen(path, "re");
    if (!file) return 0;
    long number = 0;
    if (fgets(text, sizeof text, file))
        for (int n = 0; n <= skipped; n++) number = strtol(rest, &rest, 10);
    fclose(file);
    return number;
}

static long usable_cores(void) {
    cpu_set_t mask;
    long cores = sched_getaffinity(0, sizeof mask, &mask) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&mask);
    /* A container sees its own control group at the top, in the files of either version. */
    long quota = number_in("/sys/fs/cgroup/cpu.max", 0), period = number_in("/sys/fs/cgroup/cpu.max", 1);
    if (quota <= 0) {
        quota = number_in("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", 0);
        period = number_in("/sys/fs/cgroup/cpu/cpu.cfs_period_us", 0);
    }
    return quota > 0 && period > 0 && quota / period < cores ? quota / period : cores;
}

static long number_named(const char *variable) {
    const char *text = getenv(variable);
    return text ? strtol(text, NULL, 10) : 0;
}

int default_threads(void) {
    long threads = number_named("SPECNN_NUM_THREADS");
    if (threads < 1) threads = number_named("OMP_NUM_THREADS");
    if (threads < 1) threads = usable_cores();
    return threads < 1 ? 1 : threads > MOST_THREADS ? MOST_THREADS : (int)threads;
}
