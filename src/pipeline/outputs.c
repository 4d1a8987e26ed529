#include "pipeline/outputs.h"

#include "base/clock.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

const char *const output_state_names[] = {"waiting", "running", "done", "failed"};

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

static void *allocate_shared(void *user, size_t bytes, struct shm_device *device)
{
    struct engine *engine = user;
    text_append(device->bus_address, sizeof(device->bus_address), "%s", engine->bus_address);
    return engine->ops->allocate_shared(engine, bytes, device->handle);
}

static void release(void *user, void *memory, size_t bytes)
{
    struct engine *engine = user;
    engine->ops->release(engine, memory, bytes);
}

struct pinned_allocator outputs_allocator(struct engine *engine)
{
    return (struct pinned_allocator){pin,    unpin,           register_memory, unregister_memory,
                                     engine, allocate_shared, release};
}

static struct writer_setup make_writer_setup(struct outputs_setup *setup,
                                             const struct output_config *output)
{
    struct writer_setup writer = {output,
                                  output_kind(output->path),
                                  NULL,
                                  setup->is_live,
                                  outputs_allocator(setup->jobs->engine),
                                  setup->is_stopping};
    if (output->role != ROLE_LISTED) {
        writer.ops = output->role == ROLE_DETECT ? &output_detect : &output_null;
        writer.priv = &setup->detect_sink;
    }
    return writer;
}

/* Fails if the config's outputs would be too many, or share a name, with those that stay. */
static int check_room(const struct outputs *outputs, const struct config *config, struct error *err)
{
    unsigned count = config->n_listed;
    for (const struct output *other = outputs->first; other; other = other->next) {
        const struct output_config *theirs = other->settings;
        if (!other->writer || !(config->outputs->is_started || theirs->is_started))
            continue;
        count += theirs->role == ROLE_LISTED;
        for (const struct output_config *own = config->outputs;
             own < config->outputs + config->n_listed; own++)
            if (output_kind(own->path) != &output_null &&
                (strcmp(own->path, theirs->path) == 0 || strcmp(own->name, theirs->name) == 0))
                return error_usage(err, "%s is the path of output %ju, which has not ended",
                                   own->name, (uintmax_t)other->id);
    }
    return count > MAX_LISTED_OUTPUTS
               ? error_usage(err, "more than %d outputs; stop one first", MAX_LISTED_OUTPUTS)
               : 0;
}

/* Returns the configured output that `settings` continues after a reload, or NULL. One whose time
 * is over is continued by one with the same time, which then stays done. */
static struct output *find_predecessor(const struct outputs *outputs,
                                       const struct output_config *settings)
{
    for (struct output *old = settings->is_started ? NULL : outputs->first; old; old = old->next)
        if (!old->settings->is_started && old->settings->role == settings->role &&
            strcmp(old->settings->path, settings->path) == 0 &&
            (old->rows || (!old->is_stopped && config_times_equal(old->settings, settings))))
            return old;
    return NULL;
}

int outputs_propose(struct outputs *outputs, const struct config *config, struct change *change,
                    struct error *err)
{
    if (outputs_check(config, err) < 0 || check_room(outputs, config, err) < 0)
        return -1;
    *change = (struct change){config};
    struct output **link = &outputs->proposed;
    for (unsigned i = 0; i < (config->outputs->is_started ? 1 : config->n_outputs);
         i++, link = &(*link)->next) {
        const struct output_config *settings = &config->outputs[i];
        const struct output *old = find_predecessor(outputs, settings);
        struct writer_setup setup = make_writer_setup(&outputs->setup, settings);
        struct writer *writer = old ? old->writer : NULL;
        if (!old &&
            (path_check(config, settings, err) < 0 || writer_start(&writer, &setup, err) < 0)) {
            outputs_settle(outputs, false);
            return -1;
        }
        *link = memory_new(1, sizeof(**link));
        **link =
            (struct output){.config = config_ref(config), .settings = settings, .writer = writer};
        if (old && !old->rows)
            continue;
        change->earlier[change->n_outputs] = old ? old->rows : NULL;
        change->outputs[change->n_outputs++] = (*link)->rows =
            analysis_output_create(config, settings, writer);
    }
    return 0;
}

/* Moves the output at `link` to the retired ones. */
static void retire(struct outputs *outputs, struct output **link)
{
    struct output *output = *link;
    *link = output->next;
    output->next = outputs->retired;
    outputs->retired = output;
    outputs->forgotten_write_s += output_report_of(output).write_s;
}

void outputs_settle(struct outputs *outputs, bool are_attached)
{
    struct output **end = &outputs->proposed, **link = &outputs->first;
    for (struct output *output; (output = *end); end = &output->next) {
        struct output *old = find_predecessor(outputs, output->settings);
        if (old)
            (are_attached ? old : output)->writer = NULL;
        if (!are_attached && output->rows)
            analysis_output_end(output->rows, 0);
        if (are_attached && old) {
            output->id = old->id;
            output->has_given_up = old->has_given_up;
            output->report = old->report;
            old->report.write_s = 0;
        } else if (are_attached && output->settings->role == ROLE_LISTED) {
            output->id = ++outputs->last_id;
        }
    }
    while (!are_attached && outputs->proposed)
        retire(outputs, &outputs->proposed);
    if (!outputs->proposed)
        return;
    bool is_scan = outputs->proposed->settings->is_started;
    outputs->config = is_scan ? outputs->config : outputs->proposed->config;
    while (*link && is_scan)
        link = &(*link)->next;
    while (*link && !(*link)->settings->is_started)
        retire(outputs, link);
    *end = *link;
    *link = outputs->proposed;
    outputs->proposed = NULL;
}

/* Returns false if the writer has not ended within the timeout, as writer_finish counts it. */
static bool finish_writer(struct output *output, int64_t timeout_ns)
{
    if (!output->writer || !writer_finish(output->writer, timeout_ns))
        return !output->writer;
    output->report = output_report_of(output);
    output->has_given_up = atomic_load(&output->writer->has_stopped);
    return true;
}

static void free_writer(struct output *output)
{
    writer_destroy(output->writer);
    output->writer = NULL;
}

/* Returns whether the output is on its way to its end. */
static bool reap_output(struct outputs *outputs, struct output *output, uint64_t jobs_done)
{
    if (output->rows && analysis_output_has_ended(output->rows, jobs_done)) {
        builder_discard(outputs->setup.builder, output->rows);
        output->rows = NULL;
    }
    if (!output->rows && finish_writer(output, 0))
        free_writer(output);
    return output->rows ? analysis_output_has_ended(output->rows, UINT64_MAX - 1)
                        : output->writer != NULL;
}

static void free_output(struct output **link)
{
    struct output *output = *link;
    *link = output->next;
    config_unref(output->config);
    free(output);
}

bool outputs_reap(struct outputs *outputs)
{
    bool is_idle, is_ending = false;
    uint64_t jobs_done = jobs_progress(outputs->setup.jobs, &is_idle);
    for (struct output **link = &outputs->retired; *link;) {
        is_ending |= reap_output(outputs, *link, jobs_done);
        if ((*link)->rows || (*link)->writer)
            link = &(*link)->next;
        else
            free_output(link);
    }
    unsigned n_ended = 0;
    for (struct output *output = outputs->first; output; output = output->next)
        n_ended += output->settings->is_started && !output->writer;
    /* A reload that is under way may pass a configured output's writer on. */
    bool is_reloading = outputs->proposed && !outputs->proposed->settings->is_started;
    for (struct output **link = &outputs->first; *link;) {
        bool is_scan = (*link)->settings->is_started;
        if (is_scan && !(*link)->writer && n_ended > REMEMBERED_SCANS) {
            retire(outputs, link);
            n_ended--;
            continue;
        }
        is_ending |= (is_scan || !is_reloading) && reap_output(outputs, *link, jobs_done);
        link = &(*link)->next;
    }
    return is_ending;
}

struct output *outputs_find(const struct outputs *outputs, uint64_t id)
{
    struct output *output = id ? outputs->first : NULL;
    while (output && output->id != id)
        output = output->next;
    return output;
}

void output_stop(struct output *output)
{
    output->is_stopped = true;
    if (output->rows)
        analysis_output_stop(output->rows);
}

struct output_report output_report_of(const struct output *output)
{
    return output->writer ? output_stats_read(&output->writer->output_stats) : output->report;
}

enum output_state output_state_of(const struct output *output, const struct output_report *report)
{
    if (!output->writer)
        return report->is_failing ||
                       (*report->idle_reason.text && !report->rows && !output->is_stopped)
                   ? OUTPUT_FAILED
                   : OUTPUT_DONE;
    return report->is_waiting ? OUTPUT_WAITING : OUTPUT_RUNNING;
}

int outputs_finish(struct outputs *outputs, struct error *err)
{
    int64_t timeout_ns = outputs->setup.is_live ? 5 * NS_PER_S : INT64_MAX / 4;
    struct output *const lists[] = {outputs->retired, outputs->first};
    int rc = 0;
    for (struct output *output = outputs->first; output; output = output->next)
        if (output->writer)
            queue_close(&output->writer->queue);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        for (struct output *output = lists[i]; output; output = output->next)
            if (!finish_writer(output, timeout_ns))
                rc = error_set(err, "the output %s is stalled, and its last rows are lost",
                               output->settings->name);
    return rc;
}

void outputs_close(struct outputs *outputs)
{
    while (outputs->first)
        retire(outputs, &outputs->first);
    while (outputs->retired) {
        if (outputs->retired->rows)
            builder_discard(outputs->setup.builder, outputs->retired->rows);
        free_writer(outputs->retired);
        free_output(&outputs->retired);
    }
}
