#include "pipeline/builder.h"

#include "base/memory.h"

#include <stdlib.h>

static void *run_builder(void *argument)
{
    struct builder *builder = argument;
    const struct builder_task *task = &builder->present;
    const struct segments_setup *setup = &builder->dispatcher->scheduler.segments.setup;
    for (size_t i = 0; i < task->n_unused; i++)
        analysis_output_destroy(task->unused[i], setup->transforms);
    free(task->unused);
    if (task->change.config)
        builder->rc = dispatcher_apply(builder->dispatcher, &task->change, &builder->error);
    atomic_store(&builder->is_done, true);
    wakeup_signal(setup->main_wakeup);
    return NULL;
}

void builder_discard(struct builder *builder, struct analysis_output *output)
{
    struct builder_task *task = &builder->next;
    task->unused =
        memory_resize(task->unused, task->n_unused + 1, sizeof(struct analysis_output *));
    task->unused[task->n_unused++] = output;
}

void builder_submit(struct builder *builder, const struct change *change)
{
    builder->next.change = *change;
}

static void join(struct builder *builder)
{
    thread_join(&builder->thread);
    builder->present = (struct builder_task){0};
    atomic_store(&builder->is_done, false);
}

int builder_poll(struct builder *builder, struct error *err)
{
    if (atomic_load(&builder->is_done))
        join(builder);
    if (!builder->thread.running && (builder->next.n_unused || builder->next.change.config)) {
        builder->present = builder->next;
        builder->next = (struct builder_task){0};
        if (thread_start(&builder->thread, "builder", run_builder, builder, err) < 0)
            run_builder(builder);
    }
    if (builder->present.change.config || builder->next.change.config)
        return 1;
    *err = builder->error;
    return builder->rc;
}

int builder_finish(struct builder *builder, struct error *err)
{
    int rc;
    do {
        join(builder);
        rc = builder_poll(builder, err);
    } while (builder->thread.running);
    return rc;
}
