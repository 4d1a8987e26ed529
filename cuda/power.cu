// power: the mean of P over the frames that went in.
#include "statistic.cuh"

namespace
{

struct mean_power {
    struct sums {
        double power;
    };

    static __device__ void add(sums &into, float power)
    {
        into.power += power;
    }

    static __device__ void merge(sums &into, const sums &from)
    {
        into.power += from.power;
    }

    static __device__ float value(const sums &all, uint32_t count, double scale)
    {
        return (float)(all.power * scale / count);
    }
};

} // namespace

const cuda_product cuda_power = {1, statistic::reduce<mean_power>, statistic::load<mean_power>};
