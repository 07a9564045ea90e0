#pragma once

#include <cstdint>
#include <initializer_list>
#include <random>

namespace esker::simulation {

/// Every choice in a history. No standard distribution is used, since those differ by library.
class Dice {
 public:
  explicit Dice(uint64_t seed) : bits_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(bits_() % limit); }
  bool Percent(int chance) { return Below(100) < chance; }

  template <typename T>
  T OneOf(std::initializer_list<T> choices) {
    return choices.begin()[Below(std::ssize(choices))];
  }

 private:
  std::mt19937_64 bits_;
};

}  // namespace esker::simulation
