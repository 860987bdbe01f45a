#pragma once

#include "cli/config.h"

/* Runs the configured nodes, and those that have been added beside them in `directory`. Says when
 * the cluster is ready, and stops it on a signal. False if it could not be started. */
bool dev_run(const char *directory, const char *config_path, const struct config *config,
             struct error *error);
