/* The command line of `wirefft join`, which joins the outputs of `run --slice`. */
#include "slice/join.h"
#include "cli/arguments.h"

static int run(struct arguments *arguments, struct error *err)
{
    const struct config_request *request = &arguments->request;
    if (!arguments->operands.count || request->outputs.count != 1)
        return error_usage(err, "name every slice, and one output with -o");
    return join_run(&arguments->operands, request->outputs.items[0], request->force, err);
}

static const struct flag flags[] = {
    {"output", 'o', "PATH", "the joined file, of the slices' kind"},
    {"force", 0, NULL, "let -o overwrite files"},
    {0},
};

const struct command command_join = {"join", "SLICE... -o PATH",
                                     "Join the outputs of `run --slice`, once all are finished",
                                     flags, run};
