#include "bench/events/sample.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"

#define ONE_OF(names, draws) (names)[random_below(draws, LENGTH(names))]

void name_stream(char stream[STREAM_BYTES], uint64_t aggregate)
{
    snprintf(stream, STREAM_BYTES, "account:%" PRIu64, aggregate);
}

void make_sample(struct sample *sample, uint64_t aggregate, struct random *draws)
{
    static const char *const types[] = {"MoneyDeposited", "MoneyWithdrawn", "CardCharged",
                                        "TransferReceived"};
    static const char *const currencies[] = {"EUR", "USD", "GBP"};
    static const char *const channels[] = {"mobile", "web", "branch", "terminal"};
    sample->type = ONE_OF(types, draws);
    const char *currency = ONE_OF(currencies, draws), *channel = ONE_OF(channels, draws);
    uint64_t high = random_next(draws), low = random_next(draws), rest = random_next(draws);
    name_stream(sample->stream, aggregate);
    sample->size = (size_t)snprintf(
        sample->data, sizeof sample->data,
        "{\"transaction_id\":\"%016" PRIx64 "%016" PRIx64 "\",\"amount\":%u,\"currency\":\"%s\","
        "\"channel\":\"%s\",\"counterparty\":\"merchant-%u\",\"status\":\"settled\","
        "\"booked_at\":\"2026-03-14T09:%02u:%02u.%03uZ\"}",
        high, low, (unsigned)(rest % 100000), currency, channel, (unsigned)(rest >> 17) % 5000,
        (unsigned)(rest >> 30) % 60, (unsigned)(rest >> 40) % 60, (unsigned)(rest >> 50) % 1000);
}
