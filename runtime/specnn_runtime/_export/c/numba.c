/* The part of Numba's runtime that kernels call: scratch memory, and reshaping. */

#include "internal.h"

#include <stdlib.h>

/* Compiled code counts the references and reads `data`, so the layout is Numba's. */
struct block {
    size_t references;
    void (*destructor)(void *data, size_t size, void *info);
    void *info, *data;
    size_t size;
};

void *NRT_Allocate(size_t size) { return malloc(size); }

void NRT_Free(void *memory) { free(memory); }

struct block *NRT_MemInfo_alloc_aligned(size_t size, unsigned alignment) {
    struct block *block = size < PTRDIFF_MAX ? malloc(sizeof *block + alignment + size) : NULL;
    if (block) {
        char *data = (char *)(block + 1);
        *block = (struct block){.references = 1, .data = data + -(uintptr_t)data % alignment, .size = size};
    }
    return block;
}

struct block *NRT_MemInfo_alloc(size_t size) { return NRT_MemInfo_alloc_aligned(size, 16); }

struct block *NRT_MemInfo_alloc_dtor(size_t size, void (*destructor)(void *, size_t, void *)) {
    struct block *block = NRT_MemInfo_alloc(size);
    if (block) block->destructor = destructor;
    return block;
}

void NRT_MemInfo_call_dtor(struct block *block) {
    if (block->destructor) block->destructor(block->data, block->size, NULL);
    free(block);
}

/* Give the strides of a reshaped array and return 1, or return 0 if the array is not C-contiguous. */
int numba_attempt_nocopy_reshape(intptr_t rank, const intptr_t *shape, const intptr_t *strides,
                                 intptr_t new_rank, const intptr_t *new_shape, intptr_t *new_strides,
                                 intptr_t item, int is_fortran) {
    intptr_t stride = item;
    bool has_gaps = is_fortran;
    for (intptr_t axis = rank; axis--; stride *= shape[axis])
        has_gaps |= shape[axis] > 1 && strides[axis] != stride;
    if (has_gaps && stride) return 0;
    stride = item;
    for (intptr_t axis = new_rank; axis--; stride *= new_shape[axis]) new_strides[axis] = stride;
    return 1;
}
