/* iq.h: the CPU engine's loops for the product `iq`. */
#pragma once

#include "engine/cpu/step.h"

/* Writes the frame into this row or, if the samples are bare, at its place in the batch. */
void iq_write(const struct reduction *work, const struct cpu_frame *frame, uint32_t row);
