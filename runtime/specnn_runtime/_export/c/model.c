/* The public functions: opening the weights, checking a call, and replaying its plan. */

#include "internal.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The memory of one call at a time. Its first word is the doubt that a kernel may set. */
struct workspace {
    struct workspace *next;
    atomic_bool is_taken;
    char *memory;
    bool has_section[EXPORTED_PLANS];
};

/* It has no lock, so that a fork may come at any moment. */
struct exported_model {
    const char *weights;
    int threads;
    struct team *_Atomic team;
    struct workspace *_Atomic workspaces;
};

static const struct library *const library = &exported_library;

__attribute__((format(printf, 3, 4))) static exported_status fail(exported_error *error, exported_status code,
                                                                  const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
        error->code = code;
    }
    return code;
}

static exported_status succeed(exported_error *error) { return fail(error, EXPORTED_OK, "%s", ""); }

/* ---- Opening and closing ---- */

static exported_status map_weights(const char *path, const char **weights, exported_error *error) {
    struct stat about;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return fail(error, EXPORTED_NO_WEIGHTS, "cannot open %s: %m", path);
    exported_status status = EXPORTED_OK;
    char heading[64];
    if (fstat(file, &about) ||
        read(file, heading, library->heading_bytes) != (ssize_t)library->heading_bytes ||
        memcmp(heading, library->weights_heading, library->heading_bytes))
        status = fail(error, EXPORTED_BAD_WEIGHTS, "%s is not the weights file of this library", path);
    else if ((size_t)about.st_size != library->weights_bytes)
        status = fail(error, EXPORTED_BAD_WEIGHTS, "expected %s to have %zu bytes, got %zu", path,
                      library->weights_bytes, (size_t)about.st_size);
    else if ((*weights = mmap(NULL, library->weights_bytes, PROT_READ, MAP_PRIVATE, file, 0)) == MAP_FAILED)
        status = fail(error, errno == ENOMEM ? EXPORTED_NO_MEMORY : EXPORTED_NO_WEIGHTS, "cannot map %s: %m",
                      path);
    close(file);
    return status;
}

static const char *beside_the_library(char path[PATH_MAX]) {
    Dl_info self;
    const char *own = dladdr(library, &self) ? self.dli_fname : "", *slash = strrchr(own, '/');
    snprintf(path, PATH_MAX, "%.*s%s", slash ? (int)(slash + 1 - own) : 0, own, library->weights_name);
    return path;
}

exported_status exported_open(exported_model **model, const char *weights, int threads,
                              exported_error *error) {
    if (!model) return fail(error, EXPORTED_BAD_ARGUMENT, "expected a place for the model, got NULL");
    *model = NULL;
    if (threads < 0 || threads > MOST_THREADS)
        return fail(error, EXPORTED_BAD_ARGUMENT, "expected 0 to %d threads, got %d", MOST_THREADS, threads);
    const char *missing = missing_feature();
    if (missing)
        return fail(error, EXPORTED_BAD_PROCESSOR,
                    "this processor lacks %s, which the library uses; export it with an older cpu", missing);
    exported_model *opened = calloc(1, sizeof *opened);
    if (!opened) return fail(error, EXPORTED_NO_MEMORY, "out of memory");
    char path[PATH_MAX];
    exported_status status =
        map_weights(weights ? weights : beside_the_library(path), &opened->weights, error);
    if (status) {
        free(opened);
        return status;
    }
    opened->threads = threads ? threads : default_threads();
    *model = opened;
    return succeed(error);
}

void exported_close(exported_model *model) {
    if (!model) return;
    team_free(atomic_load(&model->team));
    for (struct workspace *workspace = atomic_load(&model->workspaces), *next; workspace; workspace = next) {
        next = workspace->next;
        munmap(workspace->memory, library->workspace_bytes);
        free(workspace);
    }
    munmap((void *)model->weights, library->weights_bytes);
    free(model);
}

/* ---- Checking a call ---- */

const exported_shapes *exported_plan(int number) {
    return 0 <= number && number < EXPORTED_PLANS ? &library->plans[number].shapes : NULL;
}

static bool is_valid(const exported_tensor *tensor) {
    return (unsigned)tensor->dtype < library->dtype_count && (unsigned)tensor->rank <= EXPORTED_MAX_RANK;
}

size_t exported_bytes(const exported_tensor *tensor) {
    if (!tensor || !is_valid(tensor)) return 0;
    size_t bytes = library->dtypes[tensor->dtype].bytes;
    for (int axis = 0; axis < tensor->rank; axis++) bytes *= (size_t)tensor->shape[axis];
    return bytes;
}

static bool are_alike(const exported_tensor *given, const exported_tensor *planned, int count) {
    for (int n = 0; n < count; n++)
        if (given[n].dtype != planned[n].dtype || given[n].rank != planned[n].rank ||
            memcmp(given[n].shape, planned[n].shape, sizeof(int64_t) * (size_t)planned[n].rank))
            return false;
    return true;
}

__attribute__((format(printf, 2, 3))) static void append(exported_error *error, const char *format, ...) {
    if (!error) return;
    size_t used = strlen(error->message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
    va_end(arguments);
}

static void append_tensors(exported_error *error, const char *before, const exported_tensor *tensors,
                           int count) {
    append(error, "%s(", before);
    for (const exported_tensor *tensor = tensors; tensor < tensors + count; tensor++) {
        bool valid = is_valid(tensor);
        append(error, "%s%s[", tensor > tensors ? ", " : "",
               valid ? library->dtypes[tensor->dtype].name : "invalid");
        for (int axis = 0; valid && axis < tensor->rank; axis++)
            append(error, "%s%" PRId64, axis ? ", " : "", tensor->shape[axis]);
        append(error, "]");
    }
    append(error, ")");
}

static const struct plan *plan_for(const exported_tensor *inputs, const exported_tensor *outputs,
                                   exported_error *error) {
    for (const struct plan *plan = library->plans; plan < library->plans + EXPORTED_PLANS; plan++) {
        if (!are_alike(inputs, plan->shapes.inputs, EXPORTED_INPUTS)) continue;
        if (are_alike(outputs, plan->shapes.outputs, EXPORTED_OUTPUTS)) return plan;
        fail(error, EXPORTED_BAD_SHAPE, "got outputs ");
        append_tensors(error, "", outputs, EXPORTED_OUTPUTS);
        append_tensors(error, "; expected ", plan->shapes.outputs, EXPORTED_OUTPUTS);
        return NULL;
    }
    fail(error, EXPORTED_BAD_SHAPE, "got inputs ");
    append_tensors(error, "", inputs, EXPORTED_INPUTS);
    for (int n = 0; n < EXPORTED_PLANS; n++)
        append_tensors(error, n ? " or " : "; expected ", library->plans[n].shapes.inputs, EXPORTED_INPUTS);
    return NULL;
}

static exported_status check_data(const exported_tensor *given, const exported_tensor *planned, int count,
                                  exported_error *error) {
    for (int n = 0; n < count; n++) {
        size_t item = library->dtypes[planned[n].dtype].bytes;
        if (exported_bytes(&planned[n]) && (!given[n].data || (uintptr_t)given[n].data % item))
            return fail(error, EXPORTED_BAD_ARGUMENT,
                        "expected the data of %s at a multiple of %zu bytes, got %p", planned[n].name, item,
                        given[n].data);
    }
    return EXPORTED_OK;
}

/* ---- Running ---- */

static struct workspace *take_workspace(exported_model *model) {
    struct workspace *workspace = atomic_load(&model->workspaces);
    for (; workspace; workspace = workspace->next)
        if (!atomic_exchange(&workspace->is_taken, true)) return workspace;
    if (!(workspace = calloc(1, sizeof *workspace))) return NULL;
    workspace->memory =
        mmap(NULL, library->workspace_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (workspace->memory == MAP_FAILED) {
        free(workspace);
        return NULL;
    }
    madvise(workspace->memory, library->workspace_bytes, MADV_HUGEPAGE);
    atomic_init(&workspace->is_taken, true);
    workspace->next = atomic_load(&model->workspaces);
    while (!atomic_compare_exchange_weak(&model->workspaces, &workspace->next, workspace)) {
    }
    return workspace;
}

/* Return the plan's section, with all its addresses filled in. */
static const int64_t *relocated(const exported_model *model, struct workspace *workspace,
                                const struct plan *plan, const exported_tensor *inputs,
                                const exported_tensor *outputs) {
    int64_t *section = (int64_t *)(workspace->memory + plan->section);
    const void *bases[TENSOR + EXPORTED_INPUTS + EXPORTED_OUTPUTS] = {
        [WEIGHTS] = model->weights, [ARENA] = workspace->memory, [SECTION] = section};
    for (int n = 0; n < EXPORTED_INPUTS; n++) bases[TENSOR + n] = inputs[n].data;
    for (int n = 0; n < EXPORTED_OUTPUTS; n++) bases[TENSOR + EXPORTED_INPUTS + n] = outputs[n].data;
    bool *is_there = &workspace->has_section[plan - library->plans];
    if (!*is_there) memcpy(section, plan->words, sizeof(int64_t) * plan->word_count);
    for (size_t n = *is_there ? plan->fixed_count : 0; n < plan->relocation_count; n++) {
        struct relocation r = plan->relocations[n];
        section[r.word] =
            r.space == CODE ? (intptr_t)library->code[r.offset] : (intptr_t)bases[r.space] + r.offset;
    }
    *is_there = true;
    return section;
}

static exported_status replay(const struct plan *plan, const int64_t *section, int64_t *doubt,
                              struct team *team, exported_error *error) {
    *doubt = 0;
    for (const struct launch *launch = plan->launches; launch < plan->launches + plan->launch_count;
         launch++) {
        task *kernel = library->code[launch->task];
        const int64_t *frame = section + launch->frame;
        int64_t exception;
        if (team && launch->is_shared ? team_share(team, kernel, frame, launch->items)
                                      : kernel(frame, 0, launch->items, &exception))
            return fail(error, EXPORTED_KERNEL_FAILED,
                        "%s: a kernel raised an exception or ran out of memory", launch->step);
        if (*doubt)
            return fail(error, launch->doubt, "%s: %s", launch->step,
                        launch->doubt == EXPORTED_BAD_INDEX
                            ? "an index is out of bounds"
                            : "got a NaN or an infinity, which its kernel would spread");
    }
    return succeed(error);
}

exported_status exported_run(exported_model *model, const exported_tensor *inputs,
                             const exported_tensor *outputs, exported_error *error) {
    if (!model || !inputs || !outputs)
        return fail(error, EXPORTED_BAD_ARGUMENT, "expected a model, inputs and outputs, got NULL");
    const struct plan *plan = plan_for(inputs, outputs, error);
    if (!plan) return EXPORTED_BAD_SHAPE;
    if (check_data(inputs, plan->shapes.inputs, EXPORTED_INPUTS, error) ||
        check_data(outputs, plan->shapes.outputs, EXPORTED_OUTPUTS, error))
        return EXPORTED_BAD_ARGUMENT;
    struct workspace *workspace = take_workspace(model);
    if (!workspace)
        return fail(error, EXPORTED_NO_MEMORY, "cannot get %zu bytes for a call", library->workspace_bytes);
    struct team *team = team_enter(&model->team, model->threads);
    const int64_t *section = relocated(model, workspace, plan, inputs, outputs);
    exported_status status = replay(plan, section, (int64_t *)workspace->memory, team, error);
    if (team) team_leave(team);
    atomic_store(&workspace->is_taken, false);
    return status;
}
