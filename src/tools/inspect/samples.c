#include "tools/inspect/samples.h"

#include "tools/inspect/arrangement.h"

/* A guess whose score comes this near the best one's is worth a question. */
static const double doubtful_score = 4, random_cost = 0.97;

static struct label label_word(struct format format, bool is_complex)
{
    format.is_complex = is_complex;
    struct label label = format_label(format);
    if (format.valid_bits)
        text_append(label.text, sizeof(label.text), " with %u valid bits from bit %u",
                    format.valid_bits, format.valid_shift);
    return label;
}

static void ask_of_words(struct proposal *proposal, const struct arrangement *arrangement,
                         const struct edge_guess guesses[2])
{
    struct format format = arrangement->layout.format, other = guesses[1].format;
    bool is_same = format_equal(guesses->format, other) && format.valid_bits == other.valid_bits &&
                   format.valid_shift == other.valid_shift;
    if (guesses->cost > random_cost)
        proposal_ask(proposal, "input.format",
                     "What is the format? The samples look like random bytes, as very strong ones "
                     "or those of 1 or 2 bits do.");
    else if (!is_same && guesses[1].score > guesses->score - doubtful_score)
        proposal_ask(proposal, "input.format", "Is the format %s? That fits nearly as well.",
                     label_word(other, format.is_complex).text);
    else if (format.bits < 8 && format.kind == NUMBER_UNSIGNED)
        proposal_ask(proposal, "input.format",
                     "Is zero the code %u? Then the format has an o for its u.",
                     1U << (format.bits - 1));
    if (!arrangement->is_domain_known)
        proposal_ask(
            proposal, "input.format",
            "Are the samples %s, at %s the rate? Noise cannot show that; the format would be %s.",
            format.is_complex ? "real" : "complex", format.is_complex ? "twice" : "half",
            format_label(
                (struct format){format.bits, format.kind, !format.is_complex, format.big_endian})
                .text);
    if (format.valid_bits && format.valid_bits + format.valid_shift < format.bits &&
        format.kind != NUMBER_SIGNED)
        proposal_ask(proposal, "input.valid_bits",
                     "Are these %u bits of offset binary, or whole words with an offset? In that "
                     "case, remove valid_bits.",
                     format.valid_bits);
    else if (arrangement->idle_bits && !format.valid_bits && format.kind == NUMBER_SIGNED &&
             format.bits >= 16)
        proposal_ask(proposal, "input.valid_bits",
                     "Has the converter fewer than %u bits? The samples need only %u. Levels are "
                     "relative to its full scale only with valid_bits set.",
                     format.bits, format.bits - arrangement->idle_bits);
}

void samples_propose(struct proposal *proposal, struct payloads payloads,
                     const struct edge_guess guesses[2], int64_t step)
{
    struct arrangement arrangement =
        arrangement_guess(payloads, guesses->format, proposal->config, step);
    const struct sample_layout *layout = &arrangement.layout;
    bool has_format = proposal->config->input.format.bits;
    proposal_set(proposal, true, "input.format", "%s", format_label(layout->format).text);
    if (layout->format.valid_bits)
        proposal_set(proposal, true, "input.valid_bits", "%u", layout->format.valid_bits);
    if (layout->format.valid_shift)
        proposal_set(proposal, true, "input.valid_shift", "%u", layout->format.valid_shift);
    if (layout->iq_run > 1)
        proposal_set(proposal, true, "input.iq_run", "%u", layout->iq_run);
    if (layout->interleave > 1)
        proposal_set(proposal, true, "input.interleave", "%u", layout->interleave);
    if (layout->run > 1)
        proposal_set(proposal, true, "input.interleave_run", "%u", layout->run);

    arrangement.is_domain_known |= has_format;
    ask_of_words(proposal, &arrangement, guesses);
    if (layout->iq_run > 1)
        proposal_ask(proposal, "input.iq_run",
                     "Does the format put %u values of I before their Q? If I and Q alternate, "
                     "remove iq_run.",
                     layout->iq_run);
    if (layout->interleave > 1)
        proposal_ask(proposal, "input.interleave",
                     "Does a packet hold %u signals, or one at %u times the rate? For one, remove "
                     "interleave.",
                     layout->interleave, layout->interleave);
    else
        proposal_ask(
            proposal, "input.interleave",
            "Does a packet hold one signal, or two at half the rate? For two, set interleave = 2.");
    if (layout->format.is_complex)
        proposal_ask(
            proposal, "input.swap_iq",
            "Does I come before Q? If not, the spectrum is mirrored until you set swap_iq.");
}
