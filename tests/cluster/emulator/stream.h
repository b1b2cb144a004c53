// The emulated GPU's one stream. Work runs only when the host waits for it, so a missing wait gives a wrong result.

#pragma once

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <string>

void enqueue(std::function<void()> work);

// A line for the file that EMULATED_LOG names.
void record(const std::string& event);

inline void require(bool holds, const char* rule) {
    if (!holds) fprintf(stderr, "emulated GPU: %s\n", rule), abort();
}
