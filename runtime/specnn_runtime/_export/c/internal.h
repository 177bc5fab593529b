/* What the parts of an exported library know of each other. */

#define _GNU_SOURCE
#include <stdbool.h>

/* The library's own header, with "exported" for its name. The compiler's flags rename the functions. */
#pragma GCC visibility push(default)
#include "exported.h"
#pragma GCC visibility pop

/* A kernel over the items from start to stop. It returns 0 unless it raised an exception. */
typedef int32_t task(const int64_t *frame, int64_t start, int64_t stop, int64_t *exception);
/* Thread 0 shares out the posted launch and returns when it is done. The others return once long idle. */
typedef int32_t leader(void **result, void **exception, int64_t *queue, int64_t thread);

/* ---- What is particular to the model, in plans.c ---- */

/* What a relocation's offset counts from. That of CODE is a function's number, and tensor n is TENSOR + n. */
enum space { WEIGHTS, ARENA, SECTION, CODE, TENSOR };

/* A word of a plan's section that holds an address. */
struct relocation {
    uint32_t word, space;
    int64_t offset;
};

struct launch {
    uint32_t task, frame;
    int64_t items;
    bool is_shared;
    exported_status doubt;
    const char *step;
};

struct plan {
    exported_shapes shapes;
    size_t section; /* where in a workspace it has its words, and then its scratch memory */
    const uint64_t *words;
    const struct relocation *relocations; /* with those of the caller's tensors last */
    const struct launch *launches;
    size_t word_count, fixed_count, relocation_count, launch_count;
};

/* A bit in what the instruction cpuid answers. */
struct feature {
    const char *name;
    unsigned leaf, subleaf, reg, bit;
};

/* The work queue's slots, and its length in words. */
struct queue_layout {
    int task, frame, count, status, threads, shared_words, words_per_thread;
};

struct dtype {
    const char *name;
    size_t bytes;
};

extern const struct library {
    const char *weights_name, *weights_heading;
    size_t heading_bytes, weights_bytes, workspace_bytes;
    const struct dtype *dtypes;
    unsigned dtype_count;
    const struct plan *plans;
    task *const *code;
    const struct feature *features; /* up to one without a name */
    struct queue_layout queue;
    leader *take_part;
} exported_library;

/* ---- host.c ---- */

/* The name of an extension that the library uses and this processor lacks, or NULL. */
const char *missing_feature(void);
int default_threads(void);

/* ---- team.c ---- */

enum { MOST_THREADS = 1024 };

struct team;

/* Have the workers to oneself until team_leave. NULL if another call has them, or if there can be none. */
struct team *team_enter(struct team *_Atomic *latest, int threads);
int32_t team_share(struct team *team, task *kernel, const int64_t *frame, int64_t items);
void team_leave(struct team *team);
/* Stop and free this team, and those of the processes that this one was forked from. */
void team_free(struct team *latest);
