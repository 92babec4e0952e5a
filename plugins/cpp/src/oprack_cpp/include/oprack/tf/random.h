// The Philox 4x32-10 generator, seeded and read so that an op draws what it did in TensorFlow.
#pragma once

#include <array>
#include <random>

#include "oprack/tf/op_kernel.h"

namespace tensorflow {
namespace random {

inline uint64 New64() {
  std::random_device device;
  return uint64{device()} << 32 | device();
}

class PhiloxRandom {
 public:
  using ResultType = std::array<uint32, 4>;
  using ResultElementType = uint32;
  static constexpr int kResultElementCount = 4;

  explicit PhiloxRandom(uint64 key = 0, uint64 stream = 0) : key_(key), high_(stream) {}

  // Leaves out `count` results.
  void Skip(uint64 count) { high_ += (low_ += count) < count; }

  ResultType operator()() {
    ResultType x = {uint32(low_), uint32(low_ >> 32), uint32(high_), uint32(high_ >> 32)};
    for (uint32 round = 0, k0 = uint32(key_), k1 = uint32(key_ >> 32); round < 10; round++) {
      uint64 a = uint64{0xD2511F53} * x[0], b = uint64{0xCD9E8D57} * x[2];
      x = {uint32(b >> 32) ^ x[1] ^ k0, uint32(b), uint32(a >> 32) ^ x[3] ^ k1, uint32(a)};
      k0 += 0x9E3779B9, k1 += 0xBB67AE85;
    }
    return Skip(1), x;
  }

 private:
  uint64 key_, high_, low_ = 0;
};

// Draws one number at a time.
class SimplePhilox {
 public:
  explicit SimplePhilox(PhiloxRandom* source) : source_(source) {}

  uint32 Rand32() {
    if (used_ == block_.size()) block_ = (*source_)(), used_ = 0;
    return block_[used_++];
  }
  uint64 Rand64() {
    uint64 low = Rand32();
    return low | uint64{Rand32()} << 32;
  }
  float RandFloat() { return static_cast<float>(Rand32() & 0x7fffff) * 0x1p-23f; }
  double RandDouble() {
    uint64 high = Rand32() & 0xfffff;
    return static_cast<double>(high << 32 | Rand32()) * 0x1p-52;
  }
  uint32 Uniform(uint32 limit) { return Below(limit, &SimplePhilox::Rand32); }
  uint64 Uniform64(uint64 limit) { return Below(limit, &SimplePhilox::Rand64); }
  bool OneIn(uint32 n) { return Uniform(n) == 0; }

 private:
  // Draws again while the number is one of the few smallest, which would make low results likelier.
  template <typename Word>
  Word Below(Word limit, Word (SimplePhilox::*draw)()) {
    Word word = (this->*draw)();
    if (!limit) return 0;
    for (Word surplus = (0 - limit) % limit; word < surplus;) word = (this->*draw)();
    return word % limit;
  }

  PhiloxRandom* source_;
  PhiloxRandom::ResultType block_{};
  size_t used_ = 4;
};

}  // namespace random

// A kernel's stream, from which each call reserves a stretch.
class GuardedPhiloxRandom {
 public:
  Status Init(OpKernelConstruction* context) {
    int64 seed = 0, seed2 = 0;
    TF_RETURN_IF_ERROR(context->GetAttr("seed", &seed));
    TF_RETURN_IF_ERROR(context->GetAttr("seed2", &seed2));
    return Init(seed, seed2), OkStatus();
  }
  void Init(int64 seed, int64 seed2) {
    start_ = seed || seed2 ? random::PhiloxRandom(seed, seed2) : random::PhiloxRandom(random::New64(), random::New64());
    reserved_ = 0;
  }
  random::PhiloxRandom ReserveSamples128(int64 count) {
    random::PhiloxRandom stretch = start_;
    return stretch.Skip(reserved_.fetch_add(count)), stretch;
  }
  random::PhiloxRandom ReserveSamples32(int64 count) { return ReserveSamples128((count + 3) / 4); }
  random::PhiloxRandom ReserveRandomOutputs(int64 count, int multiplier) {
    return ReserveSamples128(count * multiplier);
  }

 private:
  random::PhiloxRandom start_;
  std::atomic<uint64> reserved_{0};
};

}  // namespace tensorflow
