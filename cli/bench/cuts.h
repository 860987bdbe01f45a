/* What the parts of `cutlog bench cuts` share: a setup, and the figures that it gives. */
#pragma once

#include <stdio.h>

#include "base/error.h"
#include "wire/layout.h"

enum { ACCEPTORS = 3 };

struct cuts_setup {
    /* The tree. Each aggregator but a leaf has `fan_out` children, and so has the root. */
    uint64_t shards, servers, fan_out, depth;
    bool emulates_servers; /* Otherwise it emulates the leaves. */

    /* The load. */
    uint64_t interval, writes, warm_up, duration;
    uint64_t part, parts; /* This generator's share of the emulated nodes, from 0. */
};

/* Each is NAN where it does not apply. */
struct cuts_figures {
    double cuts_per_s, reports_per_s, writes_per_s;
    double p50_us, p99_us;
    double bytes_up_per_cut, bytes_down_per_cut, disk_bytes_per_cut;
    double cpu_us_per_cut, cpu_cores; /* Of all the real nodes. */
    double generator_cores;
};

struct cuts_point {
    struct cuts_setup setup;
    bool is_sequencer;
    struct cuts_figures figures;
    struct error error; /* Its code is set if there are no figures. */
};

typedef VECTOR(struct cuts_point) cuts_points;

/* cuts_tree.c */
uint64_t cuts_real_nodes(const struct cuts_setup *setup);
/* Those that have a connection to a real one. */
uint64_t cuts_reporters(const struct cuts_setup *setup);
/* The real nodes come first, and it is for the caller to give each an address and a directory. */
void cuts_layout(const struct cuts_setup *setup, struct layout *layout);

/* The reverse: sets the tree from a layout. */
void cuts_describe(const struct layout *layout, struct cuts_setup *setup);

/* cuts_run.c. They fill in the figures or the error. False if a signal has asked us to stop. */
bool cuts_run_locally(struct cuts_point *point);
bool cuts_run_against(struct cuts_point *point, const char *url);
bool cuts_run_sequencer(struct cuts_point *point);

/* A setting that can be swept. */
struct cuts_parameter {
    const char *name;
    const char *label; /* With the unit in which it is shown. */
    size_t offset;     /* Of its uint64_t in the setup. */
    uint64_t unit;
};

/* cuts_output.c */
void cuts_print(const struct cuts_point *point, bool json);
void cuts_write_csv(FILE *out, const cuts_points *points);
void cuts_write_svg(FILE *out, const cuts_points *points, const struct cuts_parameter *swept);
