// One pass that says whether all elements are within their bound, by the rule in tensors.py and
// in the same precision. It includes no header, so that it builds in a moment.
namespace {

// Small enough to give up early, and large enough for the inner loop to run in vectors.
constexpr long kStretch = 4096;

float value(float number) { return number; }
float value(unsigned short bf16) { return __builtin_bit_cast(float, unsigned{bf16} << 16); }

template <class T>
bool all_close(const T* actual, const T* expected, long count, float tolerance, float floor) {
  for (long start = 0; start < count; start += kStretch) {
    const long end = start + kStretch < count ? start + kStretch : count;
    int close = 1;
    for (long i = start; i < end; ++i) {
      const float got = value(actual[i]), wanted = value(expected[i]);
      const float size = __builtin_fabsf(wanted);
      close &= (__builtin_fabsf(got - wanted) <= tolerance * size + floor) & (size <= __FLT_MAX__);
    }
    if (!close) return false;
  }
  return true;
}

}  // namespace

extern "C" bool all_close_bf16(const unsigned short* actual, const unsigned short* expected,
                               long count, float tolerance, float floor) {
  return all_close(actual, expected, count, tolerance, floor);
}

extern "C" bool all_close_f32(const float* actual, const float* expected, long count,
                              float tolerance, float floor) {
  return all_close(actual, expected, count, tolerance, floor);
}
