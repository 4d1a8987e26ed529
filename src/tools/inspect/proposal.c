#include "tools/inspect/proposal.h"

#include "base/json.h"
#include "base/memory.h"
#include "config/keys.h"

#include <stdarg.h>
#include <stdlib.h>

void proposal_begin(struct proposal *proposal, const struct config *config,
                    const struct config_request *request, json_t *flow)
{
    *proposal = (struct proposal){request, .config = config_ref(config), .flow = flow};
    json_object_update_new(flow, json_pack("{s{} s[]}", "guesses", "questions"));
}

void proposal_free(struct proposal *proposal)
{
    while (proposal->count)
        free(proposal->settings[--proposal->count]);
    config_unref(proposal->config);
    proposal->config = NULL;
}

/* Keeps the old config if the new one is invalid. */
static void rebuild_config(struct proposal *proposal)
{
    struct config_request request = *proposal->request;
    const struct text_list user_settings = request.settings;
    request.settings =
        (struct text_list){memory_new(proposal->count + user_settings.count + 1, sizeof(char *))};
    for (size_t i = 0; i < proposal->count + user_settings.count; i++)
        request.settings.items[request.settings.count++] =
            i < user_settings.count ? user_settings.items[i]
                                    : proposal->settings[i - user_settings.count];
    const struct config *config;
    struct error unused;
    if (config_load(&config, &request, &unused) == 0) {
        config_unref(proposal->config);
        proposal->config = config;
    }
    free(request.settings.items);
}

static bool is_set(const struct config *config, const char *name)
{
    const struct key *key = key_find(name);
    return key ? config_is_set(config, key_field(key, config, 0)) : config_has_group(config, name);
}

void proposal_set(struct proposal *proposal, bool is_guess, const char *key, const char *format,
                  ...)
{
    char value[256], setting[320] = "";
    if (is_set(proposal->config, key))
        return;
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof(value), format, args);
    va_end(args);
    text_append(setting, sizeof(setting), "%s=%s", key, value);
    proposal->settings[proposal->count++] = memory_copy_text(setting);
    if (is_guess)
        json_object_set_new(json_object_get(proposal->flow, "guesses"), key, json_text(value));
    rebuild_config(proposal);
}

void proposal_set_field(struct proposal *proposal, const char *name, struct header_field field,
                        bool is_guess)
{
    const struct {
        const char *name;
        int64_t value;
        bool is_needed;
    } members[] = {{"offset", field.offset, true},
                   {"bytes", field.bytes, true},
                   {"shift", field.shift, field.shift},
                   {"bits", field.bits, field.bits}};
    char key[64];
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        snprintf(key, sizeof(key), "input.header.%s.%s", name, members[i].name);
        if (members[i].is_needed)
            proposal_set(proposal, is_guess || i, key, "%jd", (intmax_t)members[i].value);
    }
    snprintf(key, sizeof(key), "input.header.%s.order", name);
    if (field.bytes > 1)
        proposal_set(proposal, false, key, "%s", field.order == ORDER_BIG ? "big" : "little");
}

void proposal_ask(struct proposal *proposal, const char *key, const char *format, ...)
{
    if (is_set(proposal->config, key) &&
        !json_object_get(json_object_get(proposal->flow, "guesses"), key))
        return;
    va_list args;
    va_start(args, format);
    json_array_append_new(json_object_get(proposal->flow, "questions"),
                          json_vsprintf(format, args));
    va_end(args);
}
