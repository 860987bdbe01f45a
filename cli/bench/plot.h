/* Line charts as SVG: panels one above another, that share their x axis. */
#pragma once

#include <stdio.h>

#include "base/vector.h"

struct plot_point {
    double x, y; /* A y of NAN leaves a gap. */
};

struct plot_line {
    const char *name;
    size_t colour; /* From 0 to 3. */
    VECTOR(struct plot_point) points;
};

struct plot_panel {
    const char *title;
    VECTOR(struct plot_line) lines;
};

/* The texts are the program's own, and are not escaped. */
void plot_write(FILE *out, const char *x_label, const struct plot_panel *panels, size_t count);
