// What VGG-16 needs beside cuDNN's convolutions and cuBLAS's products. Maps are f16, laid out
// photos x rows x columns x channels. No kernel uses atomics, so a photo's features are the same
// in every run and in every place of a batch.

#include <cuda_fp16.h>

// Eight channels: one 16-byte access, and the multiple that tensor cores need.
struct alignas(16) Octet {
    __half channel[8];
};

struct Triple {
    float value[3];
};

constexpr unsigned SIDE = 224;
// The rows of a photo that one block of `stem` takes.
constexpr unsigned STRIP = 8;
// Pixels pooled by one thread. Every pooled map has a multiple of 7 x 7.
constexpr unsigned RUN = 49;

static __device__ unsigned thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

// sums += a x b on the tensor cores, for a warp's 16 x 8 tile of `a` and 8 x 8 tile of `b`.
static __device__ void multiply_add(float (&sums)[4], unsigned a_top, unsigned a_bottom, unsigned b) {
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a_top), "r"(a_bottom), "r"(b));
}

// The first convolution with its bias and ReLU, straight from a photo's bytes. A block of STRIP warps takes
// STRIP rows, and a warp takes 16 pixels of its row at a time. A pixel's 9 taps of 4 channels, one of them
// zero, go through the tensor cores in 5 steps of 2 taps. `weights` are 64 outputs x 9 taps x 4 channels.
extern "C" __global__ void __launch_bounds__(32 * STRIP)
    stem(const unsigned char *__restrict__ pixels, const unsigned *__restrict__ weights,
         const __half *__restrict__ biases, Octet *__restrict__ maps, Triple mean, Triple deviation) {
    // The strip, normalised, inside a border of one pixel.
    constexpr unsigned WIDTH = SIDE + 2;
    __shared__ __half2 strip[(STRIP + 2) * WIDTH][2];
    const unsigned photo = blockIdx.x / (SIDE / STRIP);
    const unsigned top = blockIdx.x % (SIDE / STRIP) * STRIP;
    for (unsigned at = threadIdx.x; at < (STRIP + 2) * WIDTH; at += 32 * STRIP) {
        // Above and left of the photo, these wrap around.
        const unsigned y = top + at / WIDTH - 1;
        const unsigned x = at % WIDTH - 1;
        float rgb[3] = {};
        if (y < SIDE && x < SIDE) {
            const unsigned char *pixel = pixels + 3 * ((photo * SIDE + y) * SIDE + x);
            for (int c = 0; c < 3; c++) {
                rgb[c] = __fdividef(pixel[c] * (1 / 255.0f) - mean.value[c], deviation.value[c]);
            }
        }
        strip[at][0] = __floats2half2_rn(rgb[0], rgb[1]);
        strip[at][1] = __floats2half2_rn(rgb[2], 0.0f);
    }

    // The tensor cores deal a tile's rows to groups of four threads, and two columns to each member.
    const unsigned row = threadIdx.x / 32;
    const unsigned group = threadIdx.x % 32 / 4;
    const unsigned member = threadIdx.x % 4;
    // Outputs are dealt to the 8 tiles so that each thread ends up with whole octets.
    unsigned filters[8][5];
    float2 bias[8];
    for (unsigned tile = 0; tile < 8; tile++) {
        const unsigned first = tile / 4 * 32 + tile % 4 * 2;
        const unsigned output = first + group / 2 * 8 + group % 2;
        for (unsigned step = 0; step < 5; step++) {
            const unsigned pair = 4 * step + member;
            filters[tile][step] = pair < 18 ? weights[18 * output + pair] : 0;
        }
        bias[tile] = make_float2(biases[first + 8 * member], biases[first + 8 * member + 1]);
    }
    __syncthreads();

    for (unsigned x = group; x < SIDE; x += 16) {
        unsigned taps[5][2];
        for (unsigned step = 0; step < 5; step++) {
            const unsigned tap = min(2 * step + member / 2, 8u);
            for (unsigned half = 0; half < 2; half++) {
                const __half2 &pair = strip[(row + tap / 3) * WIDTH + x + 8 * half + tap % 3][member % 2];
                taps[step][half] = reinterpret_cast<const unsigned &>(pair);
            }
        }
        for (unsigned octets = 0; octets < 2; octets++) {
            Octet out[2];
            for (unsigned pair = 0; pair < 4; pair++) {
                const unsigned tile = 4 * octets + pair;
                float sums[4] = {bias[tile].x, bias[tile].y, bias[tile].x, bias[tile].y};
                for (unsigned step = 0; step < 5; step++) {
                    multiply_add(sums, taps[step][0], taps[step][1], filters[tile][step]);
                }
                for (unsigned half = 0; half < 2; half++) {
                    reinterpret_cast<__half2 *>(out[half].channel)[pair] =
                        __floats2half2_rn(fmaxf(sums[2 * half], 0.0f), fmaxf(sums[2 * half + 1], 0.0f));
                }
            }
            for (unsigned half = 0; half < 2; half++) {
                const unsigned pixel = (photo * SIDE + top + row) * SIDE + x + 8 * half;
                maps[8 * pixel + 4 * octets + member] = out[half];
            }
        }
    }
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
