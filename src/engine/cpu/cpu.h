/* cpu.h: the engine that needs no GPU. It uses worker threads in place of CUDA streams. */
#pragma once

#include "engine/engine.h"

extern const struct engine_ops engine_cpu;
