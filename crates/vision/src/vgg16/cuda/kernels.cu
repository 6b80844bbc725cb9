// What VGG-16 needs beside cuDNN's convolutions and cuBLAS's products. Maps are f16, laid out
// photos x rows x columns x channels. Each kernel runs `threads` threads that share nothing, so a
// photo's features are the same in every run and in every place of a batch.

#include <cuda_fp16.h>

// Eight channels: one 16-byte access, and the multiple that tensor cores need.
struct alignas(16) Octet {
    __half channel[8];
};

struct Triple {
    float value[3];
};

// Pixels pooled by one thread. Every pooled map has a multiple of 7 x 7.
constexpr unsigned RUN = 49;

static __device__ unsigned thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// A thread for each pixel: three bytes become three channels and five of zeros.
extern "C" __global__ void normalise(unsigned threads, const unsigned char *pixels, Octet *maps, Triple mean,
                                     Triple deviation) {
    const unsigned at = thread_number();
    if (at >= threads) return;
    Octet out;
    for (int c = 0; c < 3; c++) {
        out.channel[c] = __float2half((pixels[3 * at + c] / 255.0f - mean.value[c]) / deviation.value[c]);
    }
    for (int c = 3; c < 8; c++) out.channel[c] = __float2half(0.0f);
    maps[at] = out;
}

// A thread for each run of pooled pixels and each octet. It writes the 2 x 2 maxima, and to
// `partials` their sums and maxima, laid out runs x 2 x channels. `side` is that of the pooled map.
extern "C" __global__ void pool(unsigned threads, const Octet *__restrict__ maps, Octet *__restrict__ pooled,
                                float *__restrict__ partials, unsigned side, unsigned octets) {
    const unsigned at = thread_number();
    if (at >= threads) return;
    const unsigned run = at / octets, octet = at % octets, line = 2 * side * octets;
    // The values come from a ReLU, so none is negative.
    float sums[8] = {}, maxima[8] = {};
    for (unsigned pixel = run * RUN; pixel < (run + 1) * RUN; pixel++) {
        // Photos follow each other as rows do, so one row number runs through the batch.
        const Octet *corner = maps + pixel / side * 2 * line + pixel % side * 2 * octets + octet;
        const Octet window[4] = {corner[0], corner[octets], corner[line], corner[line + octets]};
        Octet out;
        for (int c = 0; c < 8; c++) {
            float largest = 0.0f;
            for (const Octet &tap : window) largest = fmaxf(largest, __half2float(tap.channel[c]));
            out.channel[c] = __float2half(largest);
            sums[c] += largest;
            maxima[c] = fmaxf(maxima[c], largest);
        }
        pooled[pixel * octets + octet] = out;
    }
    for (int c = 0; c < 8; c++) {
        partials[(2 * run * octets + octet) * 8 + c] = sums[c];
        partials[((2 * run + 1) * octets + octet) * 8 + c] = maxima[c];
    }
}

// A thread for each photo and statistic: the means, then the maxima. Photos' `results` are `stride` apart.
extern "C" __global__ void summarise(unsigned threads, const float *__restrict__ partials, float *__restrict__ results,
                                     unsigned stride, unsigned runs, unsigned channels) {
    const unsigned at = thread_number();
    if (at >= threads) return;
    const unsigned photo = at / (2 * channels), statistic = at % (2 * channels);
    float sum = 0.0f, maximum = 0.0f;
    for (unsigned run = photo * runs; run < (photo + 1) * runs; run++) {
        const float partial = partials[run * 2 * channels + statistic];
        sum += partial;
        maximum = fmaxf(maximum, partial);
    }
    results[photo * stride + statistic] = statistic < channels ? sum / (runs * RUN) : maximum;
}

// A thread for each output of a dense layer: bias and ReLU in place, with a copy in `results`.
extern "C" __global__ void activate(unsigned threads, __half *rows, const __half *biases, float *results,
                                    unsigned stride, unsigned width) {
    const unsigned at = thread_number();
    if (at >= threads) return;
    const float sum = __half2float(rows[at]) + __half2float(biases[at % width]);
    // Not fmaxf, which would turn a NaN into a plausible zero.
    const float value = sum < 0.0f ? 0.0f : sum;
    rows[at] = __float2half(value);
    results[at / width * stride + at % width] = value;
}
