/* cpu.h: the engine that needs no GPU. Its worker threads stand where the CUDA streams would. */
#pragma once

#include "engine/engine.h"

extern const struct engine_ops engine_cpu;
