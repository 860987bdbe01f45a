/* What a libFuzzer target provides, and is given. tests/fuzz/run builds and runs them. */
#pragma once

#include "base/buffer.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Each target makes its own first inputs, so that they follow the formats as those change. */
void fuzz_make_seeds(void);
void fuzz_add_seed(const byte_vector *input);
