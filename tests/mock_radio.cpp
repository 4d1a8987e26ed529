// A SoapySDR driver, "mock", with two channels. Channel c has a tone of amplitude 0.5 / (c + 1) at
// 100.01 MHz, whose phase follows the radio's clock. Its arguments:
//
//   format=CS16   the only format; its full scale is 2048 for CS16, and 4 for CF32
//   times=1       reads have timestamps
//   lose=N        every 40th read is an overflow of N samples
//   abrupt=1      the read before says so by a flag instead
//   fail=N        read N fails
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>

#include <chrono>
#include <cmath>
#include <complex>
#include <stdexcept>
#include <thread>

namespace
{

class Mock : public SoapySDR::Device
{
  public:
    explicit Mock(SoapySDR::Kwargs given) : arguments(std::move(given))
    {
        arguments.emplace("format", "CS16");
    }

    size_t getNumChannels(int) const override
    {
        return 2;
    }
    std::vector<std::string> listAntennas(int, size_t) const override
    {
        return {"A", "B"};
    }
    void setAntenna(int, size_t, const std::string &name) override
    {
        sign = name == "B" ? -1 : 1;
    }
    void setSampleRate(int, size_t, double hz) override
    {
        rate = std::round(hz / 1000) * 1000;
    }
    double getSampleRate(int, size_t) const override
    {
        return rate;
    }
    void setGain(int, size_t channel, double db) override
    {
        gains[channel] = db;
    }
    double getGain(int, size_t channel) const override
    {
        return gains[channel];
    }
    double getFrequency(int, size_t channel) const override
    {
        return frequencies[channel];
    }

    void setFrequency(int, size_t channel, double hz, const SoapySDR::Kwargs &) override
    {
        if (hz > 2e9)
            throw std::runtime_error("beyond the tuner");
        frequencies[channel] = std::round(hz / 100) * 100;
    }

    std::vector<std::string> getStreamFormats(int, size_t) const override
    {
        return {arguments.at("format")};
    }

    std::string getNativeStreamFormat(int, size_t, double &full_scale) const override
    {
        full_scale = has_floats() ? 4 : 2048;
        return arguments.at("format");
    }

    SoapySDR::Stream *setupStream(int, const std::string &format, const std::vector<size_t> &wanted,
                                  const SoapySDR::Kwargs &) override
    {
        if (format != arguments.at("format"))
            throw std::runtime_error("no such format");
        channels = wanted;
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }

    int activateStream(SoapySDR::Stream *, int, long long, size_t) override
    {
        return 0;
    }

    int readStream(SoapySDR::Stream *, void *const *buffers, size_t most, int &flags,
                   long long &time_ns, long) override
    {
        if (++reads == number("fail"))
            return SOAPY_SDR_STREAM_ERROR;
        if (number("lose") && reads % 40 == 0) {
            sample += number("lose");
            if (!number("abrupt"))
                return SOAPY_SDR_OVERFLOW;
        }
        size_t count = std::min<size_t>(most, 700 + reads % 3 * 150);
        std::this_thread::sleep_for(std::chrono::duration<double>(double(count) / rate));
        for (size_t i = 0; i < channels.size(); i++)
            fill(buffers[i], channels[i], count);
        flags = (number("times") ? SOAPY_SDR_HAS_TIME : 0) |
                (number("abrupt") && reads % 40 == 39 ? SOAPY_SDR_END_ABRUPT : 0);
        time_ns = std::llround(double(sample) * 1e9 / rate);
        sample += static_cast<long>(count);
        return static_cast<int>(count);
    }

  private:
    SoapySDR::Kwargs arguments;
    std::vector<size_t> channels;
    double rate = 250000, sign = 1, frequencies[2] = {1e8, 1e8}, gains[2] = {};
    long reads = 0, sample = 12345;

    bool has_floats() const
    {
        return arguments.at("format") == "CF32";
    }
    long number(const std::string &name) const
    {
        return arguments.count(name) ? std::stol(arguments.at(name)) : 0;
    }

    void fill(void *buffer, size_t channel, size_t count) const
    {
        double amplitude = 0.5 / double(channel + 1) * std::pow(10, gains[channel] / 20),
               step = sign * 2 * M_PI * (100.01e6 - frequencies[channel]) / rate;
        for (size_t n = 0; n < count; n++) {
            std::complex<double> x = std::polar(amplitude, step * (double(sample) + double(n)));
            if (has_floats()) {
                static_cast<std::complex<float> *>(buffer)[n] = 4.0 * x;
            } else {
                static_cast<short *>(buffer)[2 * n] =
                    static_cast<short>(std::lround(2048 * x.real()));
                static_cast<short *>(buffer)[2 * n + 1] =
                    static_cast<short>(std::lround(2048 * x.imag()));
            }
        }
    }
};

SoapySDR::KwargsList find(const SoapySDR::Kwargs &arguments)
{
    return {arguments};
}

SoapySDR::Device *make(const SoapySDR::Kwargs &arguments)
{
    return new Mock(arguments);
}

// NOLINTNEXTLINE(cert-err58-cpp): this is how a driver makes itself known
const SoapySDR::Registry registry("mock", find, make, SOAPY_SDR_ABI_VERSION);

} // namespace
