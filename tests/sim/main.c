/* simulate [--tables] FIRST [COUNT] [--trace]: runs whole clusters from seeds. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/sim/scenario.h"

enum {
    REPLAY_ONE_IN = 20,
    SEEDS_FOR_EVERY_MILESTONE = 1000,
    TABLE_SEEDS_FOR_EVERY_MILESTONE = 300
};

static char epitaph[256];
static size_t epitaph_length;

static void on_death(int number)
{
    (void)!write(STDERR_FILENO, epitaph, epitaph_length);
    signal(number, SIG_DFL);
    raise(number);
}

static bool report_milestones(const uint64_t *milestones, bool of_tables)
{
#define MILESTONE_NAME(name) #name,
    static const char *const names[] = {MILESTONES(MILESTONE_NAME)};
    bool all_reached = true;
    for (size_t i = of_tables ? FIRST_OF_TABLES : 0;
         i < (of_tables ? MILESTONE_COUNT : FIRST_OF_TABLES); i++) {
        printf("%-16s%10" PRIu64 "\n", names[i], milestones[i]);
        all_reached &= milestones[i] > 0;
    }
    return all_reached;
}

int main(int argc, char **argv)
{
    bool traces = argc > 1 && strcmp(argv[argc - 1], "--trace") == 0;
    bool of_tables = argc > 1 && strcmp(argv[1], "--tables") == 0;
    const char *program = argv[0];
    __typeof__(scenario_run) *run = of_tables ? table_scenario_run : scenario_run;
    argc -= traces + of_tables;
    argv += of_tables;
    if (argc < 2 || argc > 3) {
        fprintf(stderr, "Usage: %s [--tables] FIRST_SEED [COUNT] [--trace]\n", program);
        return 2;
    }
    uint64_t first = strtoull(argv[1], NULL, 10),
             count = argc > 2 ? strtoull(argv[2], NULL, 10) : 1;
    uint64_t milestones[MILESTONE_COUNT] = {0}, ignored[MILESTONE_COUNT] = {0};
    signal(SIGABRT, on_death);
    for (uint64_t seed = first; seed < first + count; seed++) {
        snprintf(epitaph, sizeof epitaph,
                 "seed %" PRIu64 " failed. Replay it: %s%s %" PRIu64 " --trace\n", seed, program,
                 of_tables ? " --tables" : "", seed);
        epitaph_length = strlen(epitaph);
        uint32_t digest = run(seed, traces, milestones);
        if (seed % REPLAY_ONE_IN == 0 && run(seed, false, ignored) != digest) {
            fprintf(stderr, "seed %" PRIu64 " did not replay exactly\n", seed);
            return 1;
        }
    }
    if (!report_milestones(milestones, of_tables) &&
        count >= (of_tables ? TABLE_SEEDS_FOR_EVERY_MILESTONE : SEEDS_FOR_EVERY_MILESTONE)) {
        fputs("these seeds never reached a milestone\n", stderr);
        return 1;
    }
    printf("%" PRIu64 " seeds kept every promise\n", count);
    return 0;
}
