/* simulate FIRST [COUNT] [--trace]: runs whole clusters from seeds. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/sim/scenario.h"

enum { REPLAY_ONE_IN = 20, SEEDS_FOR_EVERY_MILESTONE = 1000 };

static char epitaph[256];
static size_t epitaph_length;

static void on_death(int number)
{
    (void)!write(STDERR_FILENO, epitaph, epitaph_length);
    signal(number, SIG_DFL);
    raise(number);
}

static bool report_milestones(const uint64_t *milestones)
{
#define MILESTONE_NAME(name) #name,
    static const char *const names[] = {MILESTONES(MILESTONE_NAME)};
    bool all_reached = true;
    for (size_t i = 0; i < MILESTONE_COUNT; i++) {
        printf("%-16s%10" PRIu64 "\n", names[i], milestones[i]);
        all_reached &= milestones[i] > 0;
    }
    return all_reached;
}

int main(int argc, char **argv)
{
    bool traces = argc > 1 && strcmp(argv[argc - 1], "--trace") == 0;
    argc -= traces;
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "Usage: %s FIRST_SEED [COUNT] [--trace]\n", argv[0]);
        return 2;
    }
    uint64_t first = strtoull(argv[1], NULL, 10),
             count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    uint64_t milestones[MILESTONE_COUNT] = {0}, ignored[MILESTONE_COUNT] = {0};
    signal(SIGABRT, on_death);
    for (uint64_t seed = first; seed < first + count; seed++) {
        snprintf(epitaph, sizeof epitaph,
                 "seed %" PRIu64 " failed. Replay it: %s %" PRIu64 " --trace\n", seed, argv[0],
                 seed);
        epitaph_length = strlen(epitaph);
        uint32_t digest = scenario_run(seed, traces, milestones);
        if (seed % REPLAY_ONE_IN == 0 && scenario_run(seed, false, ignored) != digest) {
            fprintf(stderr, "seed %" PRIu64 " did not replay exactly\n", seed);
            return 1;
        }
    }
    if (!report_milestones(milestones) && count >= SEEDS_FOR_EVERY_MILESTONE) {
        fputs("these seeds never reached a milestone\n", stderr);
        return 1;
    }
    printf("%" PRIu64 " seeds kept every promise\n", count);
    return 0;
}
