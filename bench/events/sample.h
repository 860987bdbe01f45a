/* Made-up events of bank accounts: JSON of about 200 bytes, with ids that do not compress. */
#pragma once

#include <stddef.h>

#include "base/random.h"

enum { STREAM_BYTES = 32 };

struct sample {
    const char *type;
    char stream[STREAM_BYTES], data[288];
    size_t size;
};

void name_stream(char stream[STREAM_BYTES], uint64_t aggregate);
void make_sample(struct sample *sample, uint64_t aggregate, struct random *draws);
