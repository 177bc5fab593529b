/* Worker threads around the work queue. The queue's own code is compiled with the kernels. */

#include "internal.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct worker {
    struct team *team;
    pthread_t thread;
};

struct team {
    /* A fork leaves the threads behind, perhaps with the lock held, so a child makes a team of its own. */
    pid_t process;
    struct team *inherited;
    atomic_bool is_taken;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    bool is_dismissed, has_started;
    int64_t *queue;
    int size, started;
    struct worker workers[];
};

static void take_part(struct team *team, int64_t thread) {
    void *result, *exception;
    exported_library.take_part(&result, &exception, team->queue, thread);
}

static void *serve(void *argument) {
    struct worker *worker = argument;
    struct team *team = worker->team;
    for (;;) {
        pthread_mutex_lock(&team->lock);
        while (!team->is_dismissed && !atomic_load(&team->is_taken))
            pthread_cond_wait(&team->changed, &team->lock);
        bool is_dismissed = team->is_dismissed;
        pthread_mutex_unlock(&team->lock);
        if (is_dismissed) return NULL;
        take_part(team, 1 + (worker - team->workers));
    }
}

static struct team *new_team(int size, struct team *inherited) {
    const struct queue_layout *layout = &exported_library.queue;
    size_t queue_bytes = sizeof(int64_t) * (size_t)(layout->shared_words + size * layout->words_per_thread);
    struct team *team = calloc(1, sizeof *team + sizeof(struct worker) * (size_t)size);
    if (!team || !(team->queue = aligned_alloc(64, queue_bytes))) {
        free(team);
        return NULL;
    }
    memset(team->queue, 0, queue_bytes);
    team->queue[layout->threads] = team->size = size;
    team->process = getpid();
    team->inherited = inherited;
    pthread_mutex_init(&team->lock, NULL);
    pthread_cond_init(&team->changed, NULL);
    return team;
}

/* If the system runs out of threads, the others steal the missing ones' pieces. */
static void start(struct team *team) {
    sigset_t all, before; /* Signals are for the program's own threads. */
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; team->started < team->size - 1; team->started++) {
        struct worker *worker = &team->workers[team->started];
        worker->team = team;
        if (pthread_create(&worker->thread, NULL, serve, worker)) break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    team->has_started = true;
}

static void discard(struct team *team) {
    free(team->queue);
    free(team);
}

struct team *team_enter(struct team *_Atomic *latest, int threads) {
    if (threads == 1) return NULL;
    struct team *team = atomic_load(latest);
    if (!team || team->process != getpid()) {
        struct team *fresh = new_team(threads, team);
        if (!fresh) return NULL;
        if (atomic_compare_exchange_strong(latest, &team, fresh))
            team = fresh;
        else
            discard(fresh);
    }
    if (atomic_exchange(&team->is_taken, true)) return NULL;
    if (!team->has_started) start(team);
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->changed);
    pthread_mutex_unlock(&team->lock);
    return team;
}

int32_t team_share(struct team *team, task *kernel, const int64_t *frame, int64_t items) {
    const struct queue_layout *layout = &exported_library.queue;
    team->queue[layout->task] = (intptr_t)kernel;
    team->queue[layout->frame] = (intptr_t)frame;
    team->queue[layout->count] = items;
    take_part(team, 0);
    return (int32_t)team->queue[layout->status];
}

void team_leave(struct team *team) { atomic_store(&team->is_taken, false); }

void team_free(struct team *team) {
    if (team && team->process == getpid()) {
        pthread_mutex_lock(&team->lock);
        team->is_dismissed = true;
        pthread_cond_broadcast(&team->changed);
        pthread_mutex_unlock(&team->lock);
        for (int n = 0; n < team->started; n++) pthread_join(team->workers[n].thread, NULL);
        pthread_cond_destroy(&team->changed);
        pthread_mutex_destroy(&team->lock);
    }
    for (struct team *inherited; team; team = inherited) {
        inherited = team->inherited;
        discard(team);
    }
}
