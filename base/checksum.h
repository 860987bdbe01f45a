#pragma once

#include <stddef.h>
#include <stdint.h>

/* CRC-32C. `previous` is the checksum of the bytes before these, or 0. */
uint32_t checksum(uint32_t previous, const void *data, size_t size);

/* A stable hash, for places where a collision costs time and not correctness. */
uint64_t fingerprint(const char *text);
