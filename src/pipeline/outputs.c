#include "pipeline/outputs.h"

#include "base/clock.h"

#include <string.h>

int outputs_check(const struct config *config, struct error *err)
{
    for (unsigned i = 0; i < config->n_listed; i++)
        if (output_check(config, &config->outputs[i], err) < 0)
            return -1;
    return 0;
}

static void *pin(void *user, size_t bytes)
{
    struct engine *engine = user;
    return engine->ops->pin(engine, bytes);
}

static void unpin(void *user, void *memory, size_t bytes)
{
    struct engine *engine = user;
    engine->ops->unpin(engine, memory, bytes);
}

static bool register_memory(void *user, void *memory, size_t bytes)
{
    struct engine *engine = user;
    return engine->ops->register_memory(engine, memory, bytes);
}

static void unregister_memory(void *user, void *memory)
{
    struct engine *engine = user;
    engine->ops->unregister_memory(engine, memory);
}

struct pinned_allocator outputs_allocator(struct engine *engine)
{
    return (struct pinned_allocator){pin, unpin, register_memory, unregister_memory, engine};
}

static struct writer_setup make_writer_setup(struct outputs *outputs,
                                             const struct output_config *output,
                                             const struct counters *counted)
{
    struct writer_setup setup = {output,           output_kind(output->path), NULL,
                                 outputs->is_live, outputs->allocator,        counted};
    if (output->role != ROLE_LISTED) {
        setup.ops = output->role == ROLE_DETECT ? &output_detect : &output_view;
        setup.priv = output->role == ROLE_DETECT ? (void *)&outputs->detect_sink : outputs->view;
    }
    return setup;
}

static bool uses(const struct setup *setup, const struct writer *writer)
{
    for (unsigned i = 0; i < MAX_OUTPUTS; i++)
        if (setup->writers[i] == writer)
            return true;
    return false;
}

static void retire(struct outputs *outputs, const struct setup *leaving,
                   const struct setup *staying)
{
    for (unsigned i = 0; i < MAX_OUTPUTS; i++) {
        struct writer *writer = leaving->writers[i];
        if (!writer || uses(staying, writer))
            continue;
        queue_close(&writer->queue);
        outputs->retired_write_s += output_stats_read(&writer->output_stats).write_s;
        writer->next = outputs->retired;
        outputs->retired = writer;
    }
    config_unref(leaving->config);
}

int outputs_propose(struct outputs *outputs, const struct config *config,
                    const struct counters *counted, struct setup *proposal, struct error *err)
{
    *proposal = (struct setup){.config = config_ref(config)};
    for (unsigned i = 0; i < config->n_outputs; i++) {
        const struct output_config *output = &config->outputs[i];
        struct writer_setup setup = make_writer_setup(outputs, output, counted);
        for (unsigned j = 0; j < MAX_OUTPUTS && !proposal->writers[i]; j++) {
            struct writer *writer = outputs->current.writers[j];
            if (writer && writer->ops == setup.ops && strcmp(writer->path, output->path) == 0)
                proposal->writers[i] = writer;
        }
        if (!proposal->writers[i] && (naming_check(config, output, err) < 0 ||
                                      writer_start(&proposal->writers[i], &setup, err) < 0)) {
            outputs_discard(outputs, proposal);
            return -1;
        }
    }
    return 0;
}

void outputs_adopt(struct outputs *outputs, const struct setup *proposal)
{
    retire(outputs, &outputs->current, proposal);
    outputs->current = *proposal;
}

void outputs_discard(struct outputs *outputs, const struct setup *proposal)
{
    retire(outputs, proposal, &outputs->current);
}

static void reap(struct outputs *outputs, int64_t timeout_ns)
{
    for (struct writer **link = &outputs->retired; *link;) {
        struct writer *writer = *link;
        if (writer_finish(writer, timeout_ns)) {
            *link = writer->next;
            writer_destroy(writer);
        } else {
            link = &writer->next;
        }
    }
}

void outputs_reap(struct outputs *outputs)
{
    reap(outputs, 0);
}

int outputs_finish(struct outputs *outputs, struct error *err)
{
    int64_t timeout_ns = outputs->is_live ? 5 * NS_PER_S : INT64_MAX / 4;
    struct writer *const *writers = outputs->current.writers;
    for (unsigned i = 0; i < MAX_OUTPUTS && writers[i]; i++)
        queue_close(&writers[i]->queue);
    reap(outputs, timeout_ns);
    const struct writer *stalled = outputs->retired;
    for (unsigned i = 0; i < MAX_OUTPUTS && writers[i]; i++)
        stalled = writer_finish(writers[i], timeout_ns) ? stalled : writers[i];
    if (stalled)
        return error_set(err, "the output %s is stalled, and its last rows are lost",
                         stalled->path);
    return 0;
}

void outputs_close(struct outputs *outputs)
{
    for (unsigned i = 0; i < MAX_OUTPUTS; i++)
        writer_destroy(outputs->current.writers[i]);
    config_unref(outputs->current.config);
}
