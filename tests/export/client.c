/* Uses the library of test_library.py as a server would: from threads, across forks, and with bad input. */

#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "network.h"

#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d\n", __LINE__), _exit(1)))

static network_model *model;
static float image[3 * 24 * 24], wanted[5], wanted_map[32 * 24 * 24];

static network_shapes call_for(int64_t *id, float *scores, float *map) {
    network_shapes call = *network_plan(0);
    call.inputs[0].data = image;
    call.inputs[1].data = id;
    call.outputs[0].data = scores;
    call.outputs[1].data = map;
    return call;
}

static void *run_often(void *unused) {
    int64_t id = 3;
    float scores[5], *map = malloc(sizeof wanted_map);
    network_shapes call = call_for(&id, scores, map);
    for (int n = 0; n < 40; n++) {
        CHECK(network_run(model, call.inputs, call.outputs, NULL) == NETWORK_OK);
        CHECK(!memcmp(scores, wanted, sizeof wanted) && !memcmp(map, wanted_map, sizeof wanted_map));
    }
    free(map);
    return unused;
}

static void expect(network_shapes call, network_status code, const char *words) {
    network_error error;
    CHECK(network_run(model, call.inputs, call.outputs, &error) == code);
    CHECK(error.code == code && strstr(error.message, words));
}

int main(void) {
    network_error error;
    CHECK(network_open(&model, "no such file", 1, &error) == NETWORK_NO_WEIGHTS && !model);
    CHECK(network_open(&model, NULL, -1, NULL) == NETWORK_BAD_ARGUMENT);
    CHECK(!network_plan(-1) && !network_plan(NETWORK_PLANS));
    network_close(NULL);

    for (size_t i = 0; i < sizeof image / sizeof *image; i++) image[i] = (float)(i % 11) - 5;
    int64_t id = 3, bad_id = 7;
    const network_shapes good = call_for(&id, wanted, wanted_map);
    CHECK(network_bytes(&good.inputs[0]) == sizeof image && !strcmp(good.inputs[1].name, "ids"));
    CHECK(network_open(&model, NULL, 1, &error) == NETWORK_OK && !*error.message);
    expect(good, NETWORK_OK, "");
    network_close(model);

    CHECK(network_open(&model, NULL, 3, NULL) == NETWORK_OK);
    static float scores[5], map[32 * 24 * 24];
    expect(call_for(&bad_id, scores, map), NETWORK_BAD_INDEX, "embedding");
    expect(call_for(NULL, scores, map), NETWORK_BAD_ARGUMENT, "ids");
    network_shapes bad = good;
    bad.inputs[0].shape[3]++;
    expect(bad, NETWORK_BAD_SHAPE, "got inputs (float32[1, 3, 24, 25], int64[1]); expected");
    bad.inputs[0].rank = 99;
    expect(bad, NETWORK_BAD_SHAPE, "invalid");
    bad = good;
    bad.outputs[0].dtype = NETWORK_INT8;
    expect(bad, NETWORK_BAD_SHAPE, "got outputs (int8[1, 5]");

    pthread_t threads[3];
    for (int n = 0; n < 3; n++) CHECK(!pthread_create(&threads[n], NULL, run_often, NULL));
    for (int n = 0; n < 4; n++) {
        int status;
        pid_t child = fork();
        if (!child) {
            run_often(NULL);
            network_close(model);
            _exit(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    for (int n = 0; n < 3; n++) pthread_join(threads[n], NULL);
    network_close(model);
    return 0;
}
