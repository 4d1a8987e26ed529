/* Checks the engine, the GPU's PCIe link, and how much of the input buffer can be pinned. */
#include "tools/check/findings.h"

#include "base/quantity.h"

void check_engine(struct findings *findings, const struct pipeline *pipeline)
{
    const struct engine *engine = pipeline->engine;
    if (*pipeline->why_not_cuda.text)
        findings_add(findings, SEVERITY_ADVICE, "nvidia-smi   # or set compute.backend = \"cpu\"",
                     "the CPU engine would run (%s), because %s", engine->description,
                     pipeline->why_not_cuda.text);
    else
        findings_add(findings, SEVERITY_OK, NULL, "engine %s: %s", engine->ops->name,
                     engine->description);
    if (!*engine->bus_address)
        return;

    /* An idle GPU lowers its link speed, so read the maximum speed. Read the current width, because
     * that shows what the slot provides. */
    char folder[96], command[96];
    snprintf(folder, sizeof(folder), "/sys/bus/pci/devices/%s", engine->bus_address);
    snprintf(command, sizeof(command), "sudo lspci -vv -s %s | grep Lnk   # then try another slot",
             engine->bus_address);
    double width = findings_read_number(folder, "current_link_width"),
           max_width = findings_read_number(folder, "max_link_width");
    double speed = findings_read_number(folder, "max_link_speed");
    if (!(width * speed > 0)) {
        findings_add(findings, SEVERITY_OK, NULL, "this host does not show the GPU's link");
        return;
    }
    bool is_too_slow = findings_input_bits_per_s(pipeline->capture.config) > 0.75e9 * width * speed;
    findings_add(findings, width < max_width || is_too_slow ? SEVERITY_ADVICE : SEVERITY_OK,
                 command, "the GPU's link has %.0f of %.0f lanes at up to %g GT/s%s", width,
                 max_width, speed, is_too_slow ? ", too slow for this input" : "");
}

void check_pinning(struct findings *findings, const struct pipeline *pipeline)
{
    struct blocks blocks = pipeline->blocks;
    size_t per_source = blocks_pin_available(&blocks), block_bytes = blocks.engine->block_bytes;
    findings_add(
        findings,
        per_source < blocks.min_blocks      ? SEVERITY_FAILURE
        : per_source < blocks.target_blocks ? SEVERITY_ADVICE
                                            : SEVERITY_OK,
        "free -h   # then free some memory, or lower compute.ring_size",
        "%s of the input buffer's %s can be %s",
        quantity_label_bytes((double)(blocks.n_pinned * block_bytes)).text,
        quantity_label_bytes((double)(blocks.target_blocks * blocks.n_sources * block_bytes)).text,
        *blocks.engine->bus_address ? "pinned" : "allocated");
    blocks_free(&blocks);
}
